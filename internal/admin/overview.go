package admin

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/fleet"
)

// A Board is all that the dashboard shows until a machine is opened.
type Board struct {
	fleet.Status
	Strangers []fleet.Stranger `json:"strangers"`
}

// An Update answers a poll, which names the version that it has.
type Update struct {
	// Now lets the page tell ages whatever its own clock says.
	Now     time.Time `json:"now"`
	Version string    `json:"version"`
	// Board is nil if the version is still that one.
	Board *Board `json:"board"`
}

func (a api) overview(known string) (Update, error) {
	status, err := a.fleet.Status(fleet.Selection{})
	if err != nil {
		return Update{}, err
	}
	board, sum := &Board{status, a.fleet.Strangers()}, sha256.New()
	err = json.NewEncoder(sum).Encode(board)
	update := Update{Now: a.fleet.Now(), Version: hex.EncodeToString(sum.Sum(nil))}
	if update.Version != known {
		update.Board = board
	}
	return update, err
}

// compressed is for the board, which is over a megabyte for 5,000 machines. It is not
// for replies with secrets, whose compressed size would tell of them.
func compressed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
			defer packed.Close()
			w = packedWriter{w, packed}
		}
		next.ServeHTTP(w, r)
	})
}

type packedWriter struct {
	http.ResponseWriter
	packed *gzip.Writer
}

func (w packedWriter) Write(p []byte) (int, error) {
	return w.packed.Write(p)
}
