// Package pxe owns what firmware speaks: DHCP, ProxyDHCP and TFTP, and the one
// table of architectures and loaders.
package pxe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sync/errgroup"

	"github.com/rackwake/rackwake/internal/fleet"
)

// A Mode is Rackwake's part in DHCP.
type Mode string

// The modes.
const (
	Off    Mode = "off"
	Proxy  Mode = "proxy"
	Server Mode = "server"
)

// Config is how to answer on a link.
type Config struct {
	Mode Mode
	// DNS has leases name this server as the DNS server, where their subnet names none.
	DNS bool
}

const (
	serverPort = 67
	clientPort = 68
	tftpPort   = 69
	proxyPort  = 4011
)

// A Link is a network interface with the address that machines reach it by.
type Link struct {
	Name string
	// Prefix holds the interface's own address.
	Prefix netip.Prefix
	MTU    int
}

// FindLink returns an interface with its IPv4 address: prefer if it has that one,
// and otherwise its first.
func FindLink(name string, prefer netip.Addr) (Link, error) {
	iface, err := net.InterfaceByName(name)
	if err != nil {
		return Link{}, fmt.Errorf("there is no interface %q; `ip -brief address` lists them", name)
	}
	addrs, err := iface.Addrs()
	if err != nil {
		return Link{}, err
	}
	link := Link{Name: name, MTU: iface.MTU}
	for _, addr := range addrs {
		prefix, err := netip.ParsePrefix(addr.String())
		if err == nil && prefix.Addr().Is4() && (!link.Prefix.IsValid() || prefix.Addr() == prefer) {
			link.Prefix = prefix
		}
	}
	if !link.Prefix.IsValid() {
		return Link{}, fmt.Errorf("%s has no IPv4 address; give it one, as in `ip address add 192.0.2.1/24 dev %s`", name, name)
	}
	return link, nil
}

// Sockets are the UDP ports of one interface, bound but not yet served.
type Sockets struct {
	link   Link
	config Config
	// dhcp and proxy are nil in the modes that do not need them.
	dhcp, proxy, tftp *net.UDPConn
}

// Listen binds the ports that a mode needs on a link.
func Listen(link Link, config Config) (*Sockets, error) {
	s, mode := &Sockets{link: link, config: config}, config.Mode
	var err error
	if mode != Off {
		s.dhcp, err = listenDHCP(link, mode)
	}
	if err == nil && mode == Proxy {
		s.proxy, err = listenUDP(link, netip.AddrPortFrom(netip.IPv4Unspecified(), proxyPort), false)
	}
	if err == nil {
		s.tftp, err = listenUDP(link, netip.AddrPortFrom(netip.IPv4Unspecified(), tftpPort), false)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the sockets.
func (s *Sockets) Close() {
	for _, conn := range []*net.UDPConn{s.dhcp, s.proxy, s.tftp} {
		if conn != nil {
			conn.Close()
		}
	}
}

// Serve answers machines until ctx ends.
func (s *Sockets) Serve(ctx context.Context, f *fleet.Fleet) error {
	r := &responder{files{f, NewLoaders(f.Dirs.Assets)}, s.config, s.link}
	if r.Mode == Server && !r.subnet(s.link.Prefix.Addr()).Pool.First.IsValid() {
		f.Log.Warn("network.yaml has no range for this interface, so only machines with an ip get an address", "interface", s.link.Name, "cidr", s.link.Prefix.Masked())
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveTFTP(ctx, s.tftp, r) })
	for port, conn := range map[uint16]*net.UDPConn{serverPort: s.dhcp, proxyPort: s.proxy} {
		if conn != nil {
			group.Go(func() error { return r.serve(ctx, conn, port) })
		}
	}
	return group.Wait()
}

// serve is the socket loop under respond.
func (r *responder) serve(ctx context.Context, conn *net.UDPConn, port uint16) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A lease waits for the disk, and those that wait together share one sync. Past this
	// many, packets wait in the socket's buffer.
	const handlers = 512
	var group errgroup.Group
	group.SetLimit(handlers)
	for buffer := make([]byte, 4096); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return group.Wait()
		} else if err != nil {
			return errors.Join(err, group.Wait())
		}
		req, ok := classify(buffer[:n], from, port)
		if !ok {
			continue
		}
		group.Go(func() error {
			if reply, to := r.respondOrRehearse(req); reply != nil {
				if _, err := conn.WriteToUDPAddrPort(reply.ToBytes(), to); err != nil && ctx.Err() == nil {
					r.fleet.Log.Warn("a DHCP reply was not sent", "machine", r.fleet.NameOf(req.nic), "mac", req.nic, "xid", req.TransactionID, "error", err)
				}
			}
			return nil
		})
	}
}
