package dns

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/rackwake/rackwake/internal/fleet"
)

const (
	// ttl, in seconds, is how long a cache may lag behind an edit or a new lease.
	ttl = 30
	// emptyTTL is shorter: a machine that has no address is about to get one.
	emptyTTL = 2
	// udpSize is what crosses any network without being fragmented.
	udpSize = 1232
)

// A responder decides what to answer. It has no socket.
type responder struct {
	fleet     *fleet.Fleet
	names     *fleet.Names
	subnets   []netip.Prefix
	forwarder *forwarder
}

func (r *responder) respond(ctx context.Context, query *dns.Msg, client netip.Addr) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = r.forwardsFor(client)
	if reply.Rcode = fault(query); reply.Rcode != dns.RcodeSuccess {
		return reply
	}
	q := query.Question[0]
	records, ours, err := r.records(q.Name)
	switch {
	case err != nil:
		r.fleet.Log.Error("no DNS answer", "name", q.Name, "error", err)
		reply.Rcode = dns.RcodeServerFailure
	case ours:
		reply.Authoritative = true
		reply.Answer = slices.DeleteFunc(records, func(rr dns.RR) bool { return q.Qtype != dns.TypeANY && q.Qtype != rr.Header().Rrtype })
		if n := len(reply.Answer); n == 0 {
			reply.Ns = []dns.RR{soa(q.Name)}
		} else { // most clients take the first
			first := int(query.Id) % n
			reply.Answer = slices.Concat(reply.Answer[first:], reply.Answer[:first])
		}
	case !reply.RecursionAvailable:
		reply.Rcode = dns.RcodeRefused
	default:
		r.forwarder.forward(ctx, query, reply)
	}
	return reply
}

// fault returns the code for a query that is answered for no name.
func fault(query *dns.Msg) int {
	switch opt := query.IsEdns0(); {
	case len(query.Question) != 1: // the library has checked only what the header says
		return dns.RcodeFormatError
	case query.Opcode != dns.OpcodeQuery:
		return dns.RcodeNotImplemented
	case opt != nil && opt.Version() != 0:
		return dns.RcodeBadVers
	}
	if q := query.Question[0]; q.Qclass != dns.ClassINET || q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR {
		return dns.RcodeRefused
	}
	return dns.RcodeSuccess
}

func (r *responder) forwardsFor(client netip.Addr) bool {
	_, listed := r.fleet.Site().Subnet(client)
	return listed || slices.ContainsFunc(r.subnets, func(subnet netip.Prefix) bool { return subnet.Contains(client) })
}

// records returns all that a name has, and whether it is the site's. They carry the
// name as it was spelt, since some resolvers vary its case to detect forgeries.
func (r *responder) records(asked string) ([]dns.RR, bool, error) {
	name := strings.TrimSuffix(strings.ToLower(asked), ".")
	if addr, ok := reversed(name); ok {
		domain, err := r.names.Reverse(addr)
		return []dns.RR{&dns.PTR{Hdr: header(asked, dns.TypePTR, ttl), Ptr: domain + "."}}, domain != "", err
	}
	addrs, ours, err := r.names.Lookup(name)
	var records []dns.RR
	for _, addr := range addrs {
		records = append(records, &dns.A{Hdr: header(asked, dns.TypeA, ttl), A: addr.AsSlice()})
	}
	return records, ours, err
}

// reversed reads a name such as 10.2.0.192.in-addr.arpa.
func reversed(name string) (netip.Addr, bool) {
	numbers, found := strings.CutSuffix(name, ".in-addr.arpa")
	addr, err := netip.ParseAddr(numbers)
	if !found || err != nil || !addr.Is4() {
		return netip.Addr{}, false
	}
	b := addr.As4()
	return netip.AddrFrom4([4]byte{b[3], b[2], b[1], b[0]}), true
}

func header(name string, kind uint16, seconds uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: seconds}
}

// soa tells caches how long to keep an empty answer. Each name stands as a zone of its
// own, because the rest of its domain is someone else's.
func soa(name string) dns.RR {
	return &dns.SOA{Hdr: header(name, dns.TypeSOA, emptyTTL), Ns: name, Mbox: "nobody.invalid.", Serial: 1, Refresh: ttl, Retry: ttl, Expire: ttl, Minttl: emptyTTL}
}

// fit cuts a reply to what its client can receive, and then tells it to ask over TCP.
func fit(reply, query *dns.Msg, overTCP bool) {
	size := dns.MinMsgSize
	if opt := query.IsEdns0(); opt != nil {
		reply.SetEdns0(udpSize, opt.Do())
		size = min(int(opt.UDPSize()), udpSize)
	}
	if overTCP {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
}
