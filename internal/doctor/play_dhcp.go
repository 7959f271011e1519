package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

const exportMend = "`rackwake export dnsmasq`, `kea` or `isc` prints the lines for that server"

// bootFile returns what DHCP tells a client to fetch from Rackwake. It is empty if the
// boot ends here.
func (p *player) bootFile(ctx context.Context, r *Report, c client) string {
	if p.Mode == pxe.Off {
		return p.foreignBootFile(ctx, r, c)
	}
	o, err := p.exchange(ctx, c, dhcpv4.MessageTypeDiscover, p.ports.DHCP)
	// In a proxy's offer UEFI finds only whom to ask.
	if err == nil && p.Mode == pxe.Proxy && !c.isBIOS() && !c.ipxe {
		o, err = p.exchange(ctx, c, dhcpv4.MessageTypeRequest, p.ports.Proxy)
	}
	switch {
	case err != nil:
		r.Add(Problem, "dhcp", "%s gets nothing to boot: %v", p.m.Name, err)
	case o.file == "" || c.ipxe && o.file != p.BootURL+"/boot.ipxe":
		r.Add(Problem, "dhcp", "%s is told to boot %q; restart the server, and report this if it stays", c, o.file)
	case o.leases() && !c.ipxe:
		r.Add(OK, "dhcp", "%s is offered %s and %s", c, o.addr, o.file)
		p.checkRoute(ctx, r, o, "in network.yaml")
		return o.file
	default:
		r.Add(OK, "dhcp", "%s is told to boot %s", c, o.file)
		return o.file
	}
	return ""
}

// exchange asks Rackwake, which answers the doctor's own port. Only a discover is ever
// broadcast.
func (p *player) exchange(ctx context.Context, c client, kind dhcpv4.MessageType, to netip.AddrPort) (offer, error) {
	config := new(net.ListenConfig)
	if !to.Addr().IsLoopback() {
		config = onDevice(p.Link.Name)
	}
	conn, err := p.listen(ctx, config)
	if err != nil {
		return offer{}, err
	}
	defer conn.Close()
	request := c.request(kind)
	if p.m.Subnet.IsValid() {
		request.UpdateOption(dhcpv4.OptGeneric(pxe.RelayOption, p.m.Subnet.Addr().AsSlice()))
	}
	if _, err := conn.WriteToUDPAddrPort(request.ToBytes(), to); err != nil {
		return offer{}, fmt.Errorf("%w; let the host's firewall pass UDP port %d", err, to.Port())
	}
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return offer{}, err
	}
	for buffer := make([]byte, 4096); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return offer{}, fmt.Errorf("Rackwake does not answer on UDP port %d; let the host's firewall pass it, and restart the server if %s was made anew", to.Port(), p.Link.Name) //nolint:staticcheck // it is a name
		} else if err != nil {
			return offer{}, err
		}
		reply, err := dhcpv4.FromBytes(buffer[:n])
		switch {
		case err != nil || reply.TransactionID != request.TransactionID || addrOf(reply.ServerIdentifier()) != p.Link.Prefix.Addr():
		case reply.MessageType() == dhcpv4.MessageTypeNak:
			return offer{}, errors.New(reply.Message())
		default:
			return readOffer(reply, c, from.Addr()), nil
		}
	}
}

// listen binds to the link's address, by which the server knows that a mark is true.
func (p *player) listen(ctx context.Context, config *net.ListenConfig) (*net.UDPConn, error) {
	conn, err := config.ListenPacket(ctx, "udp4", netip.AddrPortFrom(p.Link.Prefix.Addr(), 0).String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

// unheard says why the survey tells nothing of the machine. It is empty if it does.
func (p *player) unheard() string {
	switch {
	case p.elsewhere(p.m.Known):
		return fmt.Sprintf("%s is on another network; netboot it, and watch `rackwake events`", p.m.Name)
	case p.survey == nil:
		return "it was not looked for; mend that first"
	}
	return ""
}

func (p *player) checkForeignLease(ctx context.Context) {
	if why := p.unheard(); why != "" {
		p.out.Add(Unchecked, "dhcp", "what the network's DHCP server answers is not known, since %s", why)
		return
	}
	nic := p.m.MACs[0]
	offers := p.survey.where(func(o offer) bool { return o.to.nic == nic && o.to.firmware != nil && o.leases() })
	switch lessors := p.survey.servers(offer.leases); {
	case offers != nil:
		p.out.Add(OK, "dhcp", "%s offers %s the address %s", p.name(offers[0].server), p.m.Name, offers[0].addr)
		p.checkRoute(ctx, &p.out, offers[0], "on "+offers[0].server.String())
	case lessors == nil:
		p.out.Add(Problem, "dhcp", "nobody offers %s an address on %s; start a DHCP server there, or use --dhcp server", p.m.Name, p.Link.Name)
	case len(p.m.MACs) > 1 || len(p.Posts) > 1 && !p.m.Known.IsValid():
		p.out.Add(Warning, "dhcp", "%s offers no address to %s on %s; unless %s netboots by another NIC or link, reserve one there, or widen the pool", p.name(lessors...), nic, p.Link.Name, p.m.Name)
	default:
		p.out.Add(Problem, "dhcp", "%s offers no address to %s; reserve one there for %s, or widen the pool (a switch's DHCP snooping may also have dropped the question)", p.name(lessors...), p.m.Name, nic)
	}
}

// checkRoute finds whether a lease lets the machine get to the server's URL.
func (p *player) checkRoute(ctx context.Context, r *Report, o offer, where string) {
	host := hostOf(p.BootURL)
	if _, err := netip.ParseAddr(host); err != nil && !o.resolves {
		r.Add(Problem, "dhcp", "%s gets no DNS server, so it cannot look up %s; name one %s, or give --advertise an address", p.m.Name, host, where)
	}
	addrs, err := resolve(ctx, host) // the check of the address tells of an error
	if err == nil && !o.routed && !slices.ContainsFunc(addrs, o.addr.Contains) {
		r.Add(Problem, "dhcp", "%s gets no gateway, so from %s it cannot reach %s; name one %s, or advertise an address of that network", p.m.Name, o.addr.Masked(), host, where)
	}
}

// foreignBootFile is bootFile where all of DHCP is another server's.
func (p *player) foreignBootFile(ctx context.Context, r *Report, c client) string {
	if p.unheard() != "" {
		r.Add(Unchecked, "tftp", "no loader was fetched, since it is not known which one the network's DHCP server names; see the line on DHCP")
		return ""
	}
	offers := p.survey.where(func(o offer) bool { return o.to == c && o.boots() })
	if offers == nil {
		r.Add(Problem, "dhcp", "no server tells %s what to boot; use --dhcp proxy, or have the network's do it: %s", c, exportMend)
		return ""
	}
	o := offers[max(0, slices.IndexFunc(offers, func(o offer) bool { return o.file != "" }))]
	server := p.name(o.server)
	target, _ := url.Parse(o.file) // nil for some file names
	switch isURL := target != nil && target.Scheme == "http"; {
	case o.file == "":
		r.Add(Unchecked, "dhcp", "%s answers %s with a PXE menu or a boot server, which the doctor does not follow; see that it leads here", server, c)
	case c.ipxe && !isURL && slices.ContainsFunc(p.survey.offers, func(rom offer) bool { return !rom.to.ipxe && rom.file == o.file }):
		r.Add(Problem, "dhcp", "%s tells %s to load %s again, which would loop; give it %s/boot.ipxe: %s", server, c, o.file, p.BootURL, exportMend)
	case c.ipxe && !isURL:
		r.Add(Warning, "dhcp", "%s tells %s to boot %s, which the doctor does not follow; see that it chains to %s/boot.ipxe", server, c, o.boot(), p.BootURL)
	case c.ipxe && !p.isChainURL(ctx, target):
		r.Add(Problem, "dhcp", "%s tells %s to boot %s, which is not this server's script; give it %s/boot.ipxe: %s", server, c, o.file, p.BootURL, exportMend)
	case !c.ipxe && !p.isOwn(ctx, o.next):
		r.Add(Problem, "dhcp", "%s tells %s to boot %s, which is not this server; make %s the next-server: %s", server, c, o.boot(), p.Link.Prefix.Addr(), exportMend)
	case p.m.Loader == site.Shim && c.firmware.SecondStage(o.file) == "":
		r.Add(Problem, "dhcp", "%s tells %s to boot %s, and the machine's loader is shim; %s", server, c, o.file, exportMend)
	default:
		r.Add(OK, "dhcp", "%s tells %s to boot %s", server, c, o.boot())
		return o.file
	}
	return ""
}

func (p *player) isChainURL(ctx context.Context, target *url.URL) bool {
	base := "http://" + target.Host
	return slices.Contains([]string{"/boot.ipxe", "/boot.ipxe.0", "/ipxe"}, target.Path) && (base == p.BootURL || p.leadsHere(ctx, base) == nil)
}

func (p *player) isOwn(ctx context.Context, host string) bool {
	addrs, _ := resolve(ctx, host) // none for a name that is unknown
	return slices.Contains(addrs, p.Link.Prefix.Addr()) || host == hostOf(p.BootURL) && p.reached
}
