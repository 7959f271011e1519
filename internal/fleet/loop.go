package fleet

import (
	"fmt"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// maxLoads is how often a machine may load its loader without asking for a script.
const maxLoads = 3

// loads counts the times in quick succession that a machine has done so.
type loads struct {
	file  string
	count int
	last  time.Time
}

// Loaded notes that a machine has fetched the whole of the file that its firmware runs.
func (f *Fleet) Loaded(m *site.Machine, file string) {
	f.update(m, func(t *trail, now time.Time) (ledger.EventKind, string) {
		if now.Sub(t.loads.last) > returnWindow {
			t.loads.count = 0
		}
		if t.loads = (loads{file, t.loads.count + 1, now}); t.loads.count == maxLoads {
			return eventProblem, t.loads.loop()
		}
		return "", ""
	})
}

// loop describes a chainload loop, and is empty if there is none.
func (l loads) loop() string {
	if l.count < maxLoads {
		return ""
	}
	return fmt.Sprintf("loads %s again and again, and never asks for its script; a DHCP server may be giving iPXE that file in place of /boot.ipxe "+
		"(`rackwake export` prints the right lines), the build may lack HTTP or have a script of its own, or Secure Boot refuses it (`loader: shim`)", l.file)
}
