// Package dns owns the name server: it answers for the site's names, and forwards
// other queries for the machines' own networks.
package dns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/rackwake/rackwake/internal/fleet"
)

// Port is the port of DNS.
const Port = 53

const (
	// maxConnections is how many TCP clients an address serves at once. Others wait.
	maxConnections = 256
	// writeTimeout ends the connection of a client that does not read its answers.
	writeTimeout = 2 * time.Second
)

// Config says where to answer, and whom to ask.
type Config struct {
	// Listen has the addresses to bind. Port 0 picks one.
	Listen []netip.AddrPort
	// Subnets may have queries forwarded, as may those of network.yaml.
	Subnets []netip.Prefix
	// Upstreams are asked for other names. If there are none, the servers in the file
	// ResolvConf are.
	Upstreams  []netip.AddrPort
	ResolvConf string
	// Except has names to forward although they are the site's.
	Except []string
}

// Sockets are the UDP and TCP ports, bound but not yet served.
type Sockets struct {
	config Config
	udp    []*net.UDPConn
	tcp    []*net.TCPListener
}

// Listen binds each address by itself, which leaves room for a resolver on loopback.
func Listen(c Config) (*Sockets, error) {
	s := &Sockets{config: c}
	for _, addr := range c.Listen {
		if err := s.bind(addr); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *Sockets) bind(addr netip.AddrPort) error {
	tcp, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return bindError("TCP", addr, err)
	}
	s.tcp = append(s.tcp, tcp)
	udp, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(addrOf(tcp.Addr())))
	if err != nil {
		return bindError("UDP", addr, err)
	}
	s.udp = append(s.udp, udp)
	return nil
}

func bindError(protocol string, addr netip.AddrPort, err error) error {
	where := fmt.Sprintf("%s port %d on %s", protocol, addr.Port(), addr.Addr())
	switch {
	case errors.Is(err, os.ErrPermission):
		program, _ := os.Executable() // only for the message
		return fmt.Errorf("%s needs privileges; run as root, or grant them with `sudo setcap cap_net_bind_service,cap_net_raw+ep %s`", where, program)
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s: %w; stop the other DNS server, which `ss -tulpn sport = :%d` names, or leave out --dns", where, syscall.EADDRINUSE, addr.Port())
	}
	return err
}

func addrOf(addr net.Addr) netip.AddrPort {
	given := addr.(interface{ AddrPort() netip.AddrPort }).AddrPort()
	return netip.AddrPortFrom(given.Addr().Unmap(), given.Port())
}

// Addrs returns the addresses that are bound.
func (s *Sockets) Addrs() []netip.AddrPort {
	var addrs []netip.AddrPort
	for _, conn := range s.udp {
		addrs = append(addrs, addrOf(conn.LocalAddr()))
	}
	return addrs
}

// Close closes the sockets.
func (s *Sockets) Close() {
	for _, conn := range s.udp {
		conn.Close()
	}
	for _, listener := range s.tcp {
		listener.Close()
	}
}

// Serve answers queries until ctx ends.
func (s *Sockets) Serve(ctx context.Context, f *fleet.Fleet) error {
	group, ctx := errgroup.WithContext(ctx)
	r := &responder{fleet: f, names: f.Names(s.config.Except), subnets: s.config.Subnets, forwarder: newForwarder(s.config, s.Addrs(), f.Log)}
	if r.forwarder.upstreams() == nil {
		f.Log.Warn("there is no other DNS server to ask, so only the site's names resolve; name one with --dns-upstream", "file", s.config.ResolvConf)
	}
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := r.respond(ctx, query, addrOf(w.RemoteAddr()).Addr())
		_, overTCP := w.RemoteAddr().(*net.TCPAddr)
		if fit(reply, query, overTCP); w.WriteMsg(reply) != nil && overTCP {
			w.Close()
		}
	})
	for i := range s.udp {
		listener := impatientListener{netutil.LimitListener(s.tcp[i], maxConnections)}
		group.Go(func() error { return serve(ctx, &dns.Server{Handler: handler, PacketConn: s.udp[i], UDPSize: udpSize}) })
		group.Go(func() error { return serve(ctx, &dns.Server{Handler: handler, Listener: listener}) })
	}
	return group.Wait()
}

func serve(ctx context.Context, server *dns.Server) error {
	// A server cannot be shut down before it has started.
	server.NotifyStartedFunc = func() {
		context.AfterFunc(ctx, func() { _ = server.Shutdown() }) // ActivateAndServe has the result
	}
	return server.ActivateAndServe()
}

// An impatientListener sets the deadline for writes, which the library never does.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
