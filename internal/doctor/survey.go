package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

const (
	// maxAsked bounds the controllers' NICs that are asked for, since a server may set an
	// address aside for a while for each.
	maxAsked = 16
	// maxOffers bounds what a server that floods can cost.
	maxOffers = 1024
)

// A survey is what other servers offer on a link. Rackwake does not answer it.
type survey struct {
	asked  []client
	offers []offer
	// heard is when the last new offer came.
	heard time.Time
}

// clients returns who to ask as. A listed MAC draws out a server that has only
// reservations. The host's own passes a switch that compares a request's MAC with its frame's.
func (e *Exam) clients(s *segment, own mac.Addr) []client {
	var clients []client
	add := func(c client) {
		if !slices.Contains(clients, c) {
			clients = append(clients, c)
		}
	}
	if m := e.Machine; m != nil {
		for _, fw := range pxe.FirmwaresFor(m.Arch, m.Loader) {
			add(client{m.MACs[0], fw, false})
			add(client{m.MACs[0], fw, true})
		}
		add(client{nic: m.MACs[0]})
	}
	for _, fw := range pxe.FirmwaresFor(site.AMD64, "") {
		add(client{own, fw, false})
	}
	add(client{nic: own})
	most := len(clients) + maxAsked
	for _, m := range e.Controllers {
		for _, nic := range m.MACs {
			if e.Mode != pxe.Server && s.Link.Prefix.Contains(m.IP) && len(clients) < most {
				add(client{nic: nic})
			}
		}
	}
	return clients
}

func (e *Exam) takeSurvey(ctx context.Context, s *segment) (*survey, error) {
	iface, err := net.InterfaceByName(s.Link.Name)
	if err != nil {
		return nil, err
	}
	if iface.Flags&net.FlagBroadcast == 0 || len(iface.HardwareAddr) != len(mac.Addr{}) {
		return nil, errors.New("it is not Ethernet")
	}
	t, err := openTap(ctx, iface, s.idle)
	if err != nil {
		return nil, err
	}
	defer t.close()
	defer context.AfterFunc(ctx, t.close)()

	found := &survey{asked: e.clients(s, mac.Addr(iface.HardwareAddr))}
	var requests []*dhcpv4.DHCPv4
	for _, c := range found.asked {
		requests = append(requests, c.request(dhcpv4.MessageTypeDiscover))
	}
	// Twice, in case a packet is lost.
	for range 2 {
		for _, p := range requests {
			if err := t.broadcast(p); err != nil {
				return nil, err
			}
		}
		if err := found.listen(t, requests, time.Now().Add(e.Wait/2)); err != nil {
			return nil, err
		}
	}
	// dnsmasq pings one address after another, for 3 s each, so a server that has begun
	// to answer late gets more time for as long as it goes on.
	for found.pending() && time.Since(found.heard) < e.Wait {
		if err := found.listen(t, requests, time.Now().Add(e.Wait/20)); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(found.offers, func(a, b offer) int {
		return cmp.Or(slices.Index(found.asked, a.to)-slices.Index(found.asked, b.to), a.server.Compare(b.server))
	})
	return found, nil
}

func (s *survey) listen(t *tap, requests []*dhcpv4.DHCPv4, until time.Time) error {
	if err := t.in.SetReadDeadline(until); err != nil {
		return err
	}
	for {
		p, source, err := t.next()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(requests, func(asked *dhcpv4.DHCPv4) bool { return asked.TransactionID == p.TransactionID })
		if i < 0 || len(s.offers) == maxOffers {
			continue
		}
		o := readOffer(p, s.asked[i], source)
		if !slices.ContainsFunc(s.offers, func(old offer) bool { return old.to == o.to && old.server == o.server && old.leases() == o.leases() }) {
			s.offers, s.heard = append(s.offers, o), time.Now()
		}
	}
}

// pending reports whether some clients have been offered an address, and others not.
func (s *survey) pending() bool {
	return s.servers(offer.leases) != nil && slices.ContainsFunc(s.asked, func(c client) bool {
		return s.where(func(o offer) bool { return o.to == c && o.leases() }) == nil
	})
}

func (s *survey) where(fits func(offer) bool) (offers []offer) {
	for _, o := range s.offers {
		if fits(o) {
			offers = append(offers, o)
		}
	}
	return offers
}

// servers returns, in order, each that has made an offer that fits.
func (s *survey) servers(fits func(offer) bool) (servers []netip.Addr) {
	for _, o := range s.where(fits) {
		servers = append(servers, o.server)
	}
	slices.SortFunc(servers, netip.Addr.Compare)
	return slices.Compact(servers)
}
