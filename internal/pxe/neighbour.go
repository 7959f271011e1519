package pxe

import (
	"cmp"
	"net/netip"

	"github.com/rackwake/rackwake/internal/site"
)

// machineAt returns the machine that asks for a loader from an address, or nil. When all
// of DHCP is another server's, this is the first that is seen of it.
func (f files) machineAt(addr netip.Addr) *site.Machine {
	listed := f.fleet.Site()
	return cmp.Or(listed.ByMAC(neighbour(addr)), f.fleet.At(addr), listed.ByIP(addr))
}
