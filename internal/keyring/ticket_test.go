package keyring

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestTicketIsWhatTheLibraryWouldSign(t *testing.T) {
	k, err := Create(filepath.Join(t.TempDir(), "keys.json"))
	if err != nil {
		t.Fatal(err)
	}
	expires := time.Date(2026, 8, 1, 12, 0, 0, 999_999_999, time.UTC)
	for _, ticket := range []Ticket{
		{Cluster: "lab", Record: "R", Role: "worker", Generation: "G", Scope: JoinScope, Expires: expires, Domain: "a.example.com", Digest: "00ff"},
		{Cluster: `"},<é>`, Scope: InstallScope, Expires: expires, Attempt: "A", NIC: "52:54:00:00:00:01", Disk: "/dev/sda"},
	} {
		token := jwt.NewWithClaims(jwt.SigningMethodHS256, ticketClaims{ticket, jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(expires)}})
		token.Header["kid"] = k.ticketKeyID
		want, err := token.SignedString(k.ticketKey)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := k.Sign(ticket); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
