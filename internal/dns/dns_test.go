package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	. "github.com/rackwake/rackwake/internal/testkit"
)

var (
	lab      = strings.Replace(Lab, "node1.example.com", "node1.example.com, ip: 10.77.0.11", 1) + "k8s_domain_name: api.example.com\n"
	anyPort  = []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:0")}
	loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
)

func listen(t *testing.T, c Config) *Sockets {
	t.Helper()
	s, err := Listen(c)
	for errors.Is(err, syscall.EADDRINUSE) && c.Listen[0].Port() == 0 { // the port was free only for TCP
		s, err = Listen(c)
	}
	OK(t, err)
	t.Cleanup(s.Close)
	return s
}

// background runs servers until the test ends.
func background(t *testing.T, servers ...func(context.Context) error) {
	t.Helper()
	var running sync.WaitGroup
	for _, run := range servers {
		running.Go(func() {
			if err := run(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(running.Wait)
}

// An upstream is someone else's server.
type upstream struct {
	addr  netip.AddrPort
	asked atomic.Int64
}

func newUpstream(t *testing.T, at []netip.AddrPort, answer func(query, reply *dns.Msg)) *upstream {
	t.Helper()
	s := listen(t, Config{Listen: at})
	u := &upstream{addr: s.Addrs()[0]}
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		u.asked.Add(1)
		reply := new(dns.Msg).SetReply(query)
		answer(query, reply)
		_, overTCP := w.RemoteAddr().(*net.TCPAddr)
		fit(reply, query, overTCP)
		_ = w.WriteMsg(reply) // the client may have given up
	})
	background(t,
		func(ctx context.Context) error {
			return serve(ctx, &dns.Server{Handler: handler, PacketConn: s.udp[0]})
		},
		func(ctx context.Context) error { return serve(ctx, &dns.Server{Handler: handler, Listener: s.tcp[0]}) })
	return u
}

// internet has one address for most names, 200 for big.test and no gone.test.
func internet(query, reply *dns.Msg) {
	name, n := query.Question[0].Name, 1
	switch name {
	case "big.test.":
		n = 200
	case "gone.test.":
		n, reply.Rcode = 0, dns.RcodeNameError
	}
	for i := range n {
		reply.Answer = append(reply.Answer, &dns.A{Hdr: header(name, dns.TypeA, 300), A: net.IP{192, 0, 2, byte(i + 1)}})
	}
}

type server struct {
	*Rig
	t    *testing.T
	addr netip.AddrPort
}

func newServer(t *testing.T, c Config) server {
	t.Helper()
	if c.Listen == nil {
		c.Listen, c.Subnets = anyPort, loopback
	}
	r, s := NewRig(t, Files{"groups/lab.yaml": lab}), listen(t, c)
	background(t, func(ctx context.Context) error { return s.Serve(ctx, r.Fleet) })
	return server{r, t, s.Addrs()[0]}
}

func forwardingTo(t *testing.T, upstreams ...netip.AddrPort) server {
	t.Helper()
	return newServer(t, Config{Upstreams: upstreams})
}

func question(name string, kind uint16) *dns.Msg {
	return new(dns.Msg).SetQuestion(name, kind)
}

func (s server) send(client *dns.Client, query *dns.Msg) *dns.Msg {
	s.t.Helper()
	client.Timeout = time.Minute
	reply, _, err := client.Exchange(query, s.addr.String())
	OK(s.t, err)
	return reply
}

func (s server) ask(name string) string {
	s.t.Helper()
	return summary(s.send(&dns.Client{}, question(name, dns.TypeA)))
}

func summary(reply *dns.Msg) string {
	return strings.Join(strings.Fields(fmt.Sprint(dns.RcodeToString[reply.Rcode], " ", reply.Answer)), " ")
}

func TestOwnNamesAreNeverForwarded(t *testing.T) {
	u := newUpstream(t, anyPort, internet)
	s := forwardingTo(t, u.addr)
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"node1.example.com.", dns.TypeA, "node1.example.com. 30 IN A 10.77.0.11"},
		{"NoDe1.eXample.COM.", dns.TypeA, "NoDe1.eXample.COM. 30 IN A 10.77.0.11"},
		{"api.example.com.", dns.TypeANY, "api.example.com. 30 IN A 10.77.0.11"},
		{"11.0.77.10.IN-addr.arpa.", dns.TypePTR, "11.0.77.10.IN-addr.arpa. 30 IN PTR node1.example.com."},
		{"11.0.77.10.in-addr.arpa.", dns.TypeTXT, ""},
		{"node1.example.com.", dns.TypeAAAA, ""},
		{"api.example.com.", dns.TypeHTTPS, ""},
		{"node2.example.com.", dns.TypeA, ""},
	} {
		for _, network := range []string{"udp", "tcp"} {
			reply := s.send(&dns.Client{Net: network}, question(c.name, c.kind))
			Equal(t, network, summary(reply), "NOERROR ["+c.want+"]")
			Equal(t, "question", reply.Question[0].Name, c.name)
			if Equal(t, "authoritative", reply.Authoritative, true); c.want == "" {
				Equal(t, "seconds in a cache", reply.Ns[0].(*dns.SOA).Minttl, emptyTTL)
			}
		}
	}
	s.Edit(Files{"groups/lab.yaml": strings.Replace(lab, "node2.example.com", "node2.example.com, ip: 10.77.0.12", 1)})
	Contains(t, s.ask("node2.example.com."), "A 10.77.0.12")
	Equal(t, "forwarded", u.asked.Load(), 0)
}

func TestOddQueries(t *testing.T) {
	u := newUpstream(t, anyPort, internet)
	s := forwardingTo(t, u.addr)
	chaos, future := question("version.bind.", dns.TypeTXT), question("a.test.", dns.TypeA).SetEdns0(4096, false)
	chaos.Question[0].Qclass = dns.ClassCHAOS
	future.IsEdns0().SetVersion(1)
	for query, want := range map[*dns.Msg]int{
		chaos: dns.RcodeRefused, new(dns.Msg).SetAxfr("example.com."): dns.RcodeRefused, future: dns.RcodeBadVers,
		new(dns.Msg).SetNotify("example.com."): dns.RcodeNotImplemented, new(dns.Msg).SetUpdate("example.com."): dns.RcodeNotImplemented,
	} {
		Equal(t, query.Question[0].String(), s.send(&dns.Client{}, query).Rcode, want)
	}

	conn, err := dns.Dial("udp", s.addr.String())
	OK(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}) // promises a question
	OK(t, err)
	reply, err := conn.ReadMsg()
	OK(t, err)
	Equal(t, "only a header", reply.Rcode, dns.RcodeFormatError)
	Equal(t, "forwarded", u.asked.Load(), 0)
}

func TestForwardsOnlyForItsSubnets(t *testing.T) {
	u := newUpstream(t, anyPort, internet)
	s := forwardingTo(t, u.addr)
	stranger := &dns.Client{Dialer: &net.Dialer{LocalAddr: &net.UDPAddr{IP: net.IP{127, 0, 1, 2}}}}
	Equal(t, "a stranger", summary(s.send(stranger, question("a.test.", dns.TypeA))), "REFUSED []")
	Contains(t, summary(s.send(stranger, question("node1.example.com.", dns.TypeA))), "A 10.77.0.11")
	Equal(t, "forwarded", u.asked.Load(), 0)

	for _, name := range []string{"A.test.", "www.example.com.", "x.node1.example.com.", "node1.", "99.0.77.10.in-addr.arpa."} {
		Equal(t, "a neighbour", s.ask(name), "NOERROR ["+name+" 300 IN A 192.0.2.1]")
	}
	Equal(t, "no such name", s.ask("gone.test."), "NXDOMAIN []")
	s.Edit(Files{"network.yaml": "subnets: [{cidr: 127.0.1.0/24}]"})
	Contains(t, summary(s.send(stranger, question("a.test.", dns.TypeA))), "A 192.0.2.1")
}

func TestLargeAnswers(t *testing.T) {
	s := forwardingTo(t, newUpstream(t, anyPort, internet).addr)
	for size, query := range map[int]*dns.Msg{512: question("big.test.", dns.TypeA), udpSize: question("big.test.", dns.TypeA).SetEdns0(4096, true)} {
		reply := s.send(&dns.Client{UDPSize: 4096}, query)
		reply.Compress = true
		Equal(t, "truncated to fit", reply.Truncated && reply.Len() <= size && reply.Len() > size-16, true)
		Equal(t, "has EDNS", len(reply.Extra), len(query.Extra))
	}
	Equal(t, "over TCP", len(s.send(&dns.Client{Net: "tcp"}, question("big.test.", dns.TypeA)).Answer), 200)
}

func TestBadUpstreamsArePassedOver(t *testing.T) {
	refuses := newUpstream(t, anyPort, func(_, reply *dns.Msg) { reply.Rcode = dns.RcodeRefused })
	confused := newUpstream(t, anyPort, func(_, reply *dns.Msg) { reply.Question[0].Name = "other.test." })
	s := forwardingTo(t, refuses.addr, confused.addr, newUpstream(t, anyPort, internet).addr)
	for range 2 {
		Contains(t, s.ask("a.test."), "A 192.0.2.1")
	}
	Equal(t, "asked again", refuses.asked.Load()+confused.asked.Load(), 2)

	s = forwardingTo(t, refuses.addr)
	for range 2 {
		Equal(t, "with no good one", s.ask("a.test."), "SERVFAIL []")
	}
	Equal(t, "warnings", strings.Count(s.Logged.String(), "answers REFUSED"), 1)
}

func TestALoopEnds(t *testing.T) {
	t.Parallel()
	var back atomic.Pointer[netip.AddrPort]
	u := newUpstream(t, anyPort, func(query, reply *dns.Msg) {
		reply.Rcode = dns.RcodeServerFailure
		_, _ = exchange(t.Context(), "udp", query, *back.Load()) // it fails, one way or another
	})
	s := forwardingTo(t, u.addr)
	back.Store(&s.addr)
	Equal(t, "reply", s.ask("a.test."), "SERVFAIL []")
	Equal(t, "rounds", u.asked.Load(), 1)
}

func TestForwardingIsBounded(t *testing.T) {
	u, r := newUpstream(t, anyPort, internet), NewRig(t, Files{"groups/lab.yaml": lab})
	f := newForwarder(Config{Upstreams: []netip.AddrPort{u.addr}}, nil, r.Log)
	ask := func(name string) string {
		return summary((&responder{r.Fleet, r.Names(nil), loopback, f}).respond(t.Context(), question(name, dns.TypeA), loopback[0].Addr()))
	}
	for range maxForwards {
		f.waiting <- struct{}{}
	}
	Equal(t, "when full", ask("a.test."), "SERVFAIL []")
	Contains(t, ask("node1.example.com."), "A 10.77.0.11")
	<-f.waiting
	Contains(t, ask("a.test.")+ask("b.test."), "a.test. 300", "b.test. 300")
}

func TestResolvConfAndARealClient(t *testing.T) {
	t.Parallel()
	if !InNamespace(t, "52:54:00:00:00:02") {
		return
	}
	_, err := exec.LookPath("busybox")
	Require(t, err)
	host := Site(t, Files{"resolv.conf": "nameserver 10.77.0.1\nnameserver 0.0.0.0\nnameserver what\n"})
	c := Config{
		Listen: []netip.AddrPort{netip.MustParseAddrPort("10.77.0.1:53")}, Subnets: []netip.Prefix{netip.MustParsePrefix("10.77.0.0/24")},
		ResolvConf: filepath.Join(host.Data, "resolv.conf"),
	}
	newUpstream(t, []netip.AddrPort{netip.MustParseAddrPort("127.0.0.53:53")}, internet)
	s := newServer(t, c)
	Equal(t, "with only itself to ask", s.ask("a.test."), "SERVFAIL []")
	Contains(t, s.Logged.String(), "no other DNS server to ask", "there is none")
	_, err = Listen(c)
	Contains(t, fmt.Sprint(err), "port 53 on 10.77.0.1: address already in use; stop the other DNS server")

	Write(t, host, Files{"resolv.conf": "nameserver 10.77.0.1\nnameserver 127.0.0.53\n"})
	for args, want := range map[string]string{"api.example.com": "Address: 10.77.0.11", "10.77.0.11": "name = node1.example.com", "-type=a a.test": "Address: 192.0.2.1"} {
		out, err := exec.CommandContext(t.Context(), "busybox", strings.Fields("nslookup "+args+" 10.77.0.1")...).CombinedOutput()
		Contains(t, string(out), want)
		OK(t, err)
	}
}
