package keyring_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rackwake/rackwake/internal/keyring"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// FuzzTicket signs a ticket, then replaces a stretch of it. Only the very text that was
// signed may pass, so a ticket has one spelling.
func FuzzTicket(f *testing.F) {
	keys, err := keyring.Create(filepath.Join(f.TempDir(), "keys.json"))
	OK(f, err)
	f.Add("lab", uint16(0), uint16(0), "")
	f.Add(`","scope":"install`, uint16(90), uint16(1), "A")
	f.Add("lab", uint16(0), uint16(36), "eyJhbGciOiJub25lIn0")
	f.Add("lab", uint16(9999), uint16(0), "=")
	f.Add("lab", uint16(9999), uint16(0), "\n")
	f.Add("lab", uint16(0), uint16(9999), "..")
	f.Fuzz(func(t *testing.T, cluster string, at, cut uint16, insert string) {
		want := keyring.Ticket{Cluster: cluster, Record: "r", Generation: "g", Scope: keyring.JoinScope, Expires: time.Unix(1e9, 0)}
		signed, err := keys.Sign(want)
		OK(t, err)
		got, err := keys.Verify(signed)
		if OK(t, err); utf8.ValidString(cluster) {
			Equal(t, "the ticket", got, want)
		}
		altered := signed[:min(int(at), len(signed))] + insert + signed[min(int(at)+int(cut), len(signed)):]
		// Base64 skips line ends, which no header can carry.
		if _, err := keys.Verify(altered); err == nil && strings.NewReplacer("\r", "", "\n", "").Replace(altered) != signed {
			t.Errorf("%q passes for %q", altered, signed)
		}
	})
}
