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
	case iface.Flags&net.FlagRunning == 0 && isBridge(name):
		s.usable, s.idle = true, true
		r.Add(Warning, "link", "no port of the bridge %s is up; unless its machines are guests that are yet to start, check the cable", name)
	case iface.Flags&net.FlagRunning == 0:
		r.Add(Problem, "link", "%s has no carrier; check its cable and its switch port", name)
	default:
		s.usable = true
		r.Add(OK, "link", "%s is up, with %s", name, s.Link.Prefix)
	}
}
