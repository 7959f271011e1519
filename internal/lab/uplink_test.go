package lab

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"github.com/rackwake/rackwake/internal/testkit"
)

func TestWhatTheUplinkPermits(t *testing.T) {
	u := &uplink{barred: []netip.Addr{netip.MustParseAddr("192.0.2.10")}}
	for addr, want := range map[string]bool{
		"192.0.2.9": true, "10.0.0.1": true, "192.0.2.10": false, "127.0.0.1": false, "127.0.0.53": false, "0.0.0.0": false, "169.254.1.1": false,
	} {
		testkit.Equal(t, addr, u.permits(netip.MustParseAddr(addr)), want)
	}
}

// The host of this test is a namespace of its own, with a registry, a BMC and a name server.
func TestUplink(t *testing.T) {
	if !testkit.InNamespace(t, "02:00:00:00:00:01") {
		return
	}
	const registry, bmc = "198.51.100.7", "198.51.100.8"
	for _, address := range []string{registry, bmc} {
		testkit.OK(t, exec.Command("ip", "address", "add", address, "dev", "lo").Run())
	}
	listener, err := net.Listen("tcp4", ":80")
	testkit.OK(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "hello from ", r.Host) })) //nolint:errcheck // It ends with the listener.
	queries, err := net.ListenPacket("udp4", "127.0.0.53:53")
	testkit.OK(t, err)
	defer queries.Close()
	go dns.ActivateAndServe(nil, queries, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { //nolint:errcheck // Likewise.
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.ParseIP(registry)}}
		}
		_ = w.WriteMsg(reply)
	}))
	resolvers := filepath.Join(t.TempDir(), "resolv.conf")
	testkit.OK(t, os.WriteFile(resolvers, []byte("nameserver 127.0.0.53\n"), 0o600))

	l := newLab(t)
	host, err := l.addDesk(t.Context(), netip.MustParseAddr("10.77.0.254"))
	testkit.OK(t, err)
	testkit.OK(t, l.net.forward())
	get := func(where string) (string, error) {
		network, err := os.Open(fmt.Sprintf("/proc/self/task/%d/ns/net", host.ns.threadID))
		testkit.OK(t, err)
		desk := &Desk{record: record{Dir: l.dir.path}, network: network}
		cmd := desk.Command(t.Context(), []string{"curl", "--silent", "--noproxy", "*", "--max-time", "20", "http://" + where})
		var output strings.Builder
		cmd.Stdout = &output
		err = desk.Run(cmd)
		return output.String(), err
	}
	refused := func(where string, statuses ...int) {
		t.Helper()
		text, err := get(where)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !slices.Contains(statuses, exit.ExitCode()) {
			t.Errorf("%s: got %q and %v, want curl's status to be one of %v", where, text, err, statuses)
		}
	}
	const noConnection, cutSending, cutReceiving = 7, 55, 56
	refused(registry, noConnection)

	link, err := newUplink(t.Context(), resolvers, []string{bmc})
	testkit.OK(t, err)
	testkit.OK(t, link.connect(t.Context(), l, netip.MustParseAddrPort(ServerAddress+":53")))
	// A machine's config may name any server, and still gets the host's answers.
	testkit.OK(t, os.WriteFile(filepath.Join(l.dir.path, resolverFile), []byte("nameserver 198.51.100.53\n"), 0o600))
	for _, where := range []string{registry, "registry.example"} {
		text, err := get(where)
		testkit.OK(t, err)
		testkit.Equal(t, "the answer", text, "hello from "+where)
	}
	refused(bmc, noConnection, cutSending, cutReceiving)
	if _, err := l.DialContext(t.Context(), "tcp", registry+":80"); !errors.Is(err, syscall.ENETUNREACH) {
		t.Errorf("dialling out from the server's place: got %v, want no route", err)
	}
}
