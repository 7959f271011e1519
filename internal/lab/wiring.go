package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// AddSubnet gives the server one more interface, if it is called before Serve. Nothing routes between the two.
func (l *Lab) AddSubnet(ctx context.Context) (Subnet, error) {
	s := numberedSubnet(len(l.subnets))
	if err := l.addSubnet(ctx, s); err != nil {
		return s, err
	}
	// Otherwise Linux would let these machines reach the server's other addresses.
	return s, l.net.nft(ctx, fmt.Sprintf(`table ip %[1]s { chain in { type filter hook input priority 0; iifname %[1]s ip daddr %[2]s drop; }; }`, s.Bridge, l.subnets[0].CIDR))
}

// AddRelayedSubnet adds, before Serve, the one subnet that lies behind a router, where dnsmasq
// relays DHCP to Rackwake and to the server of proxy mode. The router passes packets
// of up to mtu bytes, and no fragments, which much firmware cannot put together.
func (l *Lab) AddRelayedSubnet(ctx context.Context, mtu int) (Subnet, error) {
	s := numberedSubnet(len(l.subnets))
	s.Gateway, s.Server = s.Server, netip.Addr{}
	if err := l.addSubnet(ctx, s); err != nil {
		return s, err
	}
	router, err := l.AddHost(ctx, relayAddress)
	if err != nil {
		return s, err
	}
	err = errors.Join(
		l.net.ip(ctx, fmt.Sprintf("link add relay type veth peer name eth1 netns %d", router.ns.threadID),
			"link set relay master "+s.Bridge+" up", routeToRelayed(s)),
		router.ns.ip(ctx, "address add "+s.withMask(s.Gateway)+" dev eth1", "link set eth1 up mtu "+strconv.Itoa(mtu)),
		router.ns.forward(),
		router.ns.nft(ctx, `table ip whole { chain through { type filter hook forward priority 0; ip frag-off & 0x3fff != 0 drop; }; }`))
	if err != nil {
		return s, err
	}
	relayTo := fmt.Sprintf("--dhcp-relay=%s,", s.Gateway)
	return s, l.startDnsmasq(ctx, router.ns, "relay", relayTo+ServerAddress, relayTo+routerAddress)
}

func routeToRelayed(s Subnet) string { return fmt.Sprintf("route add %s via %s", s.CIDR, relayAddress) }

// DropPackets has every bridge lose a share of the frames on their way out of it, in
// both directions, and returns a function that counts those lost so far.
func (l *Lab) DropPackets(ctx context.Context, percent int) (lost func() (int, error), err error) {
	err = l.net.nft(ctx, fmt.Sprintf(`table bridge loss {
		counter lost {}
		chain in { type filter hook input priority 0; numgen random mod 100 < %[1]d counter name lost drop; }
		chain out { type filter hook postrouting priority 0; numgen random mod 100 < %[1]d counter name lost drop; }
	}`, percent))
	return func() (n int, err error) {
		listing, err := l.net.output(ctx, "nft", "list counter bridge loss lost")
		if err == nil {
			_, count, _ := strings.Cut(string(listing), "packets")
			_, err = fmt.Sscan(count, &n)
		}
		return n, err
	}, err
}
