package pxe

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// The marks of a request that the doctor makes. They count only on a packet from this host.
const (
	// Mark is the value of MarkOption, and follows a TFTP file's name after a space.
	Mark       = "rackwake-doctor"
	MarkOption = dhcpv4.GenericOptionCode(224)
	// RelayOption has an address in the subnet that the request is to be answered for.
	RelayOption = dhcpv4.GenericOptionCode(225)
)

// fromThisHost relies on Linux, which drops a packet from the wire that has one of the
// host's addresses as its source. Even where that is turned off, the forger gets no
// answer. Loopback is left out, since route_localnet lets it in.
func (r *responder) fromThisHost(source netip.Addr) bool {
	if source == r.link.Prefix.Addr() {
		return true
	}
	addrs, _ := net.InterfaceAddrs() // without them, the request is anyone's
	return !source.IsLoopback() && slices.ContainsFunc(addrs, func(a net.Addr) bool { return strings.HasPrefix(a.String(), source.String()+"/") })
}

func (r *responder) understudy() *responder {
	return &responder{files{r.fleet.Understudy(), r.loaders}, r.Config, r.link}
}

// forTFTP returns who is to answer for a file.
func (r *responder) forTFTP(asked string, from net.UDPAddr) *responder {
	if strings.HasSuffix(asked, " "+Mark) && r.fromThisHost(addrOf(from.IP)) {
		return r.understudy()
	}
	return r
}

// respondOrRehearse is respond, with the doctor's requests left to an understudy. Those
// are answered to the doctor's own socket, so no machine hears of an address that is not
// set aside, and with a reason where a machine would get silence.
func (r *responder) respondOrRehearse(req request) (*dhcpv4.DHCPv4, netip.AddrPort) {
	// A relay on this host passes on anyone's options.
	if string(req.Options.Get(MarkOption)) != Mark || req.relay.IsValid() || !r.fromThisHost(req.from.Addr().Unmap()) {
		return r.respond(req)
	}
	m := r.fleet.Site().ByMAC(req.nic)
	if m == nil || req.from.Port() == clientPort { // it looks for other servers
		return nil, netip.AddrPort{}
	}
	u := r.understudy()
	req.relay = addrOf(req.Options.Get(RelayOption))
	reply, _ := u.respond(req)
	if trouble := u.fleet.TroubleOf(m); trouble != "" {
		reply = build(req, answer{kind: dhcpv4.MessageTypeNak, server: r.link.Prefix.Addr()})
		reply.UpdateOption(dhcpv4.OptMessage(trouble))
	}
	return reply, req.from
}

// Ports are where a link's DHCP, ProxyDHCP and TFTP are asked.
type Ports struct {
	DHCP, Proxy, TFTP netip.AddrPort
}

// Ports returns those at which machines ask on l.
func (l Link) Ports() Ports {
	own := l.Prefix.Addr()
	return Ports{netip.AddrPortFrom(broadcast, serverPort), netip.AddrPortFrom(own, proxyPort), netip.AddrPortFrom(own, tftpPort)}
}

// ListenPrivately returns sockets that answer as those of a link would, but on free ports
// of loopback, which take no privileges and which no machine can reach.
func ListenPrivately(link Link, config Config) (*Sockets, Ports, error) {
	s, ports := &Sockets{link: link, config: config}, Ports{}
	for conn, port := range map[**net.UDPConn]*netip.AddrPort{&s.dhcp: &ports.DHCP, &s.proxy: &ports.Proxy, &s.tftp: &ports.TFTP} {
		var err error
		if *conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
			s.Close()
			return nil, ports, err
		}
		*port = (*conn).LocalAddr().(*net.UDPAddr).AddrPort()
	}
	return s, ports, nil
}

// SecondStage returns the file that a loader goes on to fetch and run: GRUB for fw's shim,
// and none for any other.
func (fw *Firmware) SecondStage(loader string) string {
	if tftpName(loader) == fw.shim {
		return fw.grub
	}
	return ""
}
