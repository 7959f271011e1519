package lab

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"
)

// natPort takes the connections that are on their way out.
const natPort = 15001

// dnsRelay is where the server asks for names that are not the site's.
var dnsRelay = netip.MustParseAddrPort("127.0.0.1:15053")

// An uplink is NAT for TCP, and DNS, done by this process: it takes connections inside the lab
// and makes them anew from the host. So the host needs no interface, no forwarding and no
// firewall rule, Docker's rules are not in the way, and a crash leaves nothing to undo.
type uplink struct {
	resolvers []string
	// barred are the addresses that nothing in the lab may reach.
	barred []netip.Addr
}

func newUplink(ctx context.Context, resolvConf string, barredHosts []string) (*uplink, error) {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		return nil, fmt.Errorf("the uplink needs the host's name servers: %w", err)
	}
	u := &uplink{}
	for _, server := range config.Servers {
		u.resolvers = append(u.resolvers, net.JoinHostPort(server, config.Port))
	}
	for _, host := range barredHosts {
		addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
			return nil, fmt.Errorf("the uplink must keep clear of the BMC %s, and cannot tell its address: %w; mend the host's DNS, or leave out --uplink", host, err)
		}
		for _, addr := range addrs {
			u.barred = append(u.barred, addr.Unmap())
		}
	}
	return u, nil
}

// permits also keeps the lab from the host's loopback, and from a cloud's link-local services.
func (u *uplink) permits(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !slices.Contains(u.barred, addr)
}

// connect serves the uplink until ctx ends. It is for those who have the server as their
// gateway. The server itself still has no route out.
func (u *uplink) connect(ctx context.Context, l *Lab, relay netip.AddrPort) error {
	var streams *net.TCPListener
	var relays [2]dns.Server
	err := l.net.do(func() (err error) {
		if streams, err = net.ListenTCP("tcp4", &net.TCPAddr{Port: natPort}); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = streams.Close() })
		if relays[0].Listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(relay)); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = relays[0].Listener.Close() })
		if relays[1].PacketConn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(relay)); err == nil {
			context.AfterFunc(ctx, func() { _ = relays[1].PacketConn.Close() })
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("starting the uplink: %w", err)
	}
	for i := range relays {
		relays[i].Handler = u
		go relays[i].ActivateAndServe() //nolint:errcheck // It ends when its socket closes.
	}
	go func() {
		for {
			inside, err := streams.AcceptTCP()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(pollInterval) // out of files, say, until a connection ends
				continue
			}
			go u.carry(ctx, inside, l.subnets)
		}
	}()
	// Whatever name server a machine asks, the lab's answers, or the API's name would lead to the real cluster.
	return l.net.nft(ctx, fmt.Sprintf(`table ip uplink { chain out {
		type nat hook prerouting priority -100;
		ip daddr { %s } accept
		udp dport 53 redirect
		tcp dport 53 redirect
		ip protocol tcp redirect to :%d
	}; }`, cidrs(l.subnets, ", "), natPort))
}

// ServeDNS passes a query on to the host's name servers.
func (u *uplink) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	client := dns.Client{Net: w.LocalAddr().Network()}
	reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	for _, resolver := range u.resolvers {
		if answer, _, err := client.Exchange(query, resolver); err == nil {
			reply = answer
			break
		}
	}
	reply.Compress = true // Otherwise it could outgrow what the client takes.
	_ = w.WriteMsg(reply) // The client asks again.
}

func (u *uplink) carry(ctx context.Context, inside *net.TCPConn, subnets []Subnet) {
	defer inside.Close()
	to, err := destination(inside)
	var conn net.Conn
	// One that was made to this very port has a destination inside the lab.
	if err == nil && u.permits(to.Addr()) && subnetOf(subnets, to.Addr()) < 0 {
		conn, _ = (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, "tcp4", to.String())
	}
	outside, connected := conn.(*net.TCPConn)
	if !connected {
		_ = inside.SetLinger(0) // A reset is all that can be told.
		return
	}
	defer outside.Close()
	defer context.AfterFunc(ctx, func() { _ = outside.Close() })()
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			_ = to.SetLinger(0) // A cut stream must not look like a whole one.
			_ = to.Close()
		}
		_ = to.CloseWrite()
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pass(outside, inside)
	}()
	pass(inside, outside)
	<-sent
}

// destination returns where a connection was going before it was redirected.
func destination(conn *net.TCPConn) (to netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return to, err
	}
	// The answer is a sockaddr_in, which has no call of its own but fits this one's.
	var answer *unix.IPv6Mreq
	var askErr error
	err = raw.Control(func(fd uintptr) { answer, askErr = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) })
	if err = errors.Join(err, askErr); err != nil {
		return to, err
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(answer.Multiaddr[4:8])), binary.BigEndian.Uint16(answer.Multiaddr[2:])), nil
}
