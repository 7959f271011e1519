package lab

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
)

// Every lab from New has the same addresses, since no lab can see another.
const (
	// ServerAddress is where machines reach Rackwake.
	ServerAddress = "10.77.0.1"
	// PoolFirst is the lowest lease, whoever gives them out. Fixed addresses
	// belong between 10.77.0.10 and this one.
	PoolFirst = "10.77.0.100"
	// PoolLast is the highest lease.
	PoolLast = "10.77.0.200"

	bridge        = "br0"
	prefixLength  = "/24"
	subnet        = "10.77.0.0" + prefixLength
	routerAddress = "10.77.0.2"
)

func (l *Lab) addNamespace() (*namespace, error) {
	ns, err := newNamespace()
	if err == nil {
		l.namespaces = append(l.namespaces, ns)
	}
	return ns, err
}

func (l *Lab) buildNetwork(ctx context.Context, server netip.Prefix) (err error) {
	if l.net, err = l.addNamespace(); err != nil {
		return err
	}
	if err := l.net.ip(ctx, "link set lo up"); err != nil {
		return err
	}
	return l.addBridge(ctx, 0, server)
}

func bridgeName(n int) string { return fmt.Sprint("br", n) }

// addBridge adds a network on which the server has an address.
func (l *Lab) addBridge(ctx context.Context, n int, server netip.Prefix) error {
	if err := l.addBareBridge(ctx, n); err != nil {
		return err
	}
	return l.net.ip(ctx, "address add "+server.String()+" dev "+bridgeName(n))
}

func (l *Lab) addBareBridge(ctx context.Context, n int) error {
	name := bridgeName(n)
	err := l.net.ip(ctx,
		// Left to itself a bridge takes its lowest port's MAC, so a new machine
		// could change it under the others' ARP caches.
		fmt.Sprintf("link add %s address 02:00:00:77:%02x:01 type bridge", name, n),
		"link set "+name+" up",
	)
	if err != nil {
		return err
	}
	return l.answerSolicitations(name)
}

// forward makes a namespace a router. It then also says at once where there is no way.
func (ns *namespace) forward() error {
	return ns.do(func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
}

// DialContext connects from inside the lab. The address must be numeric.
func (l *Lab) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	// Without a fallback the dialer stays on the calling thread.
	dialer := net.Dialer{FallbackDelay: -1}
	err = l.net.do(func() error {
		conn, err = dialer.DialContext(ctx, network, address)
		return err
	})
	return conn, err
}
