package dns

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/singleflight"
)

const (
	// maxForwards is how many queries may wait for an upstream. More fail at once.
	maxForwards = 1024
	// upstreamTimeout leaves time for a second upstream within the 5 s that clients wait.
	upstreamTimeout = 2 * time.Second
)

// A forwarder asks other servers. It keeps no cache.
type forwarder struct {
	given, own []netip.AddrPort
	resolvConf string
	log        *slog.Logger

	waiting chan struct{}
	flights singleflight.Group
	// first is the index of the upstream that answered last.
	first   atomic.Int64
	failing atomic.Bool
}

func newForwarder(c Config, own []netip.AddrPort, log *slog.Logger) *forwarder {
	return &forwarder{given: c.Upstreams, own: own, resolvConf: c.ResolvConf, log: log, waiting: make(chan struct{}, maxForwards)}
}

// upstreams reads the file each time, since the host may get its network after the
// server has started. It may well name this server, which is left out.
func (f *forwarder) upstreams() []netip.AddrPort {
	candidates := f.given
	if len(candidates) == 0 {
		candidates = serversIn(f.resolvConf)
	}
	var others []netip.AddrPort
	for _, server := range candidates {
		if !slices.Contains(f.own, server) && !server.Addr().IsUnspecified() {
			others = append(others, server)
		}
	}
	return others
}

func serversIn(resolvConf string) []netip.AddrPort {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		return nil
	}
	var servers []netip.AddrPort
	for _, word := range config.Servers {
		if addr, err := netip.ParseAddr(word); err == nil {
			servers = append(servers, netip.AddrPortFrom(addr.Unmap(), Port))
		}
	}
	return servers
}

// forward fills in a reply from an upstream's.
func (f *forwarder) forward(ctx context.Context, query, reply *dns.Msg) {
	reply.Rcode = dns.RcodeServerFailure
	select {
	case f.waiting <- struct{}{}:
		defer func() { <-f.waiting }()
	default:
		return
	}
	// A new message has an id that the client cannot know, and none of its options.
	q, opt := query.Question[0], query.IsEdns0()
	dnssec := opt != nil && opt.Do()
	ask := new(dns.Msg).SetQuestion(strings.ToLower(q.Name), q.Qtype).SetEdns0(udpSize, dnssec)
	ask.CheckingDisabled, ask.AuthenticatedData = query.CheckingDisabled, query.AuthenticatedData

	// Equal queries share one exchange. That also ends a loop through an upstream which
	// forwards back to this server: the query that returns only waits for itself.
	key := fmt.Sprint(ask.Question[0], dnssec, ask.CheckingDisabled, ask.AuthenticatedData)
	shared, err, _ := f.flights.Do(key, func() (any, error) { return f.ask(ctx, ask) })
	if failed := err != nil; f.failing.Swap(failed) != failed && failed && ctx.Err() == nil {
		f.log.Warn("no other DNS server answers; check them, or name one with --dns-upstream", "name", q.Name, "error", err)
	}
	if err != nil {
		return
	}
	answer := shared.(*dns.Msg).Copy()
	reply.Rcode, reply.AuthenticatedData = answer.Rcode, answer.AuthenticatedData
	reply.Answer, reply.Ns = answer.Answer, answer.Ns
	reply.Extra = slices.DeleteFunc(answer.Extra, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeOPT })
	for _, rr := range reply.Answer {
		if h := rr.Header(); strings.EqualFold(h.Name, q.Name) {
			h.Name = q.Name
		}
	}
}

// ask tries each upstream until one knows. If none does, it returns the last reply.
func (f *forwarder) ask(ctx context.Context, query *dns.Msg) (*dns.Msg, error) {
	upstreams, first := f.upstreams(), int(f.first.Load())
	var last *dns.Msg
	failure := errors.New("there is none")
	for i := range upstreams {
		i = (first + i) % len(upstreams)
		reply, err := exchange(ctx, "udp", query, upstreams[i])
		if reply != nil && reply.Truncated { // one that was cut within a record also has an error
			reply, err = exchange(ctx, "tcp", query, upstreams[i])
		}
		switch {
		case err != nil:
			failure = err
		case reply.Rcode == dns.RcodeServerFailure:
			last = reply
		case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
			failure = fmt.Errorf("%s answers %s", upstreams[i], dns.RcodeToString[reply.Rcode])
		case !reply.Response || len(reply.Question) != 1 || !sameQuestion(reply.Question[0], query.Question[0]):
			failure = fmt.Errorf("%s answers another question", upstreams[i])
		default:
			f.first.Store(int64(i))
			return reply, nil
		}
	}
	if last != nil {
		return last, nil
	}
	return nil, failure
}

func sameQuestion(a, b dns.Question) bool {
	return strings.EqualFold(a.Name, b.Name) && a.Qtype == b.Qtype && a.Qclass == b.Qclass
}

func exchange(ctx context.Context, network string, query *dns.Msg, upstream netip.AddrPort) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: upstreamTimeout}
	conn, err := client.DialContext(ctx, upstream.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// The library heeds a context's deadline, but not its end.
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}
