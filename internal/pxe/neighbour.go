package pxe

import (
	"cmp"
	"net/netip"
	"os"
	"strings"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/site"
)

// machineAt returns the machine that asks for a loader from an address, or nil. When all
// of DHCP is another server's, this is the first that is seen of it.
func (f files) machineAt(addr netip.Addr) *site.Machine {
	listed := f.fleet.Site()
	return cmp.Or(listed.ByMAC(neighbour(addr)), f.fleet.At(addr), listed.ByIP(addr))
}

// neighbour returns the MAC that the kernel has for an address on one of its links, or zero.
func neighbour(addr netip.Addr) mac.Addr {
	table, _ := os.ReadFile("/proc/net/arp") // without it, no address is known
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[0] == addr.String() {
			nic, _ := mac.Parse(fields[3]) // zero while ARP has no answer
			return nic
		}
	}
	return mac.Addr{}
}
