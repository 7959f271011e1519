package pxe

import (
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/mac"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestNeighbour(t *testing.T) {
	if !InNamespace(t, capturedMAC) {
		return
	}
	for _, entry := range []string{"10.77.0.5 dev server lladdr 52:54:00:00:00:05", "10.77.0.5 dev client nud incomplete", "10.77.0.6 dev server nud incomplete"} {
		OK(t, exec.CommandContext(t.Context(), "ip", strings.Fields("neighbour add "+entry)...).Run())
	}
	for addr, want := range map[netip.Addr]mac.Addr{
		netip.MustParseAddr("10.77.0.5"): {0x52, 0x54, 0, 0, 0, 5},
		netip.MustParseAddr("10.77.0.6"): {},
		netip.MustParseAddr("10.77.0.7"): {},
		netip.IPv6Loopback():             {},
		{}:                               {},
	} {
		Equal(t, addr.String(), neighbour(addr), want)
	}
}
