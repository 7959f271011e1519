package web

import (
	"net/http"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
)

func (h handlers) asset(w http.ResponseWriter, r *http.Request) {
	if !h.serveAsset(w, r) {
		http.NotFound(w, r)
	}
}

// trustedAsset is asset on the TLS listener, for the programs that a profile runs.
func (h handlers) trustedAsset(w http.ResponseWriter, r *http.Request) {
	if !h.serveAsset(w, r) {
		writeError(w, http.StatusNotFound, "the server has no "+problem.Printable(r.URL.Path[1:])+"; run `rackwake fetch` there")
	}
}

// serveAsset reports whether there is such a file. If not, it writes nothing.
func (h handlers) serveAsset(w http.ResponseWriter, r *http.Request) bool {
	name := strings.TrimPrefix(r.URL.Path, "/assets/")
	file, info, err := h.fleet.OpenAsset(name, peer(r))
	if err != nil {
		return false
	}
	defer file.Close()
	http.ServeContent(w, r, name, info.ModTime(), file)
	return true
}
