package doctor

import (
	"net"

	"github.com/rackwake/rackwake/internal/pxe"
)

func (s *segment) checkLink() {
	name, r := s.Link.Name, &s.report
	if name == "" {
		r.Add(Unchecked, "link", "without --interface there is no DHCP and no TFTP, and no network to search for other servers; give serve and doctor the one that the machines are on")
		return
	}
	iface, err := net.InterfaceByName(name)
	now, linkErr := pxe.FindLink(name, s.Link.Prefix.Addr())
	switch {
	case err != nil || linkErr != nil || now.Prefix.Addr() != s.Link.Prefix.Addr():
		r.Add(Problem, "link", "%s no longer has the address %s that the server started with; give it back, or restart the server", name, s.Link.Prefix.Addr())
	case iface.Flags&net.FlagUp == 0:
		r.Add(Problem, "link", "%s is down; run `ip link set %[1]s up`", name)
	case iface.Flags&net.FlagRunning == 0:
		r.Add(Problem, "link", "%s has no carrier; check its cable and its switch port, or for a bridge that a port of it is up", name)
	default:
		s.usable = true
		r.Add(OK, "link", "%s is up, with %s", name, s.Link.Prefix)
	}
}
