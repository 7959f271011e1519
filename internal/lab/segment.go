package lab

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// A Segment is a further network that machines can be plugged into. Add it before Serve.
type Segment struct {
	// Net is the first three bytes of its /24, with a dot after each. The server or the
	// router is host 1, and the pool is hosts 100 to 200.
	Net     string
	bridge  string
	relayed bool
}

// relayAddress is that of the router of the relayed segment, on the server's side.
const relayAddress = "10.77.0.3"

func (l *Lab) addSegment(ctx context.Context, relayed bool) (*Segment, error) {
	n := len(l.segments) + 1
	s := &Segment{Net: fmt.Sprintf("10.77.%d.", n), bridge: bridgeName(n), relayed: relayed}
	l.segments = append(l.segments, s)
	return s, l.addBareBridge(ctx, n)
}

// AddSegment gives the server one more interface. Nothing routes between the two.
func (l *Lab) AddSegment(ctx context.Context) (*Segment, error) {
	s, err := l.addSegment(ctx, false)
	if err != nil {
		return nil, err
	}
	// Otherwise Linux would let these machines reach the server's other addresses.
	err = l.net.nft(ctx, fmt.Sprintf(`table ip %[1]s { chain in { type filter hook input priority 0; iifname %[1]s ip daddr %[2]s drop; }; }`, s.bridge, subnet))
	if err != nil {
		return nil, err
	}
	return s, l.net.ip(ctx, "address add "+s.Net+"1"+prefixLength+" dev "+s.bridge)
}

// AddRelayedSegment adds the one segment that lies behind a router, where dnsmasq
// relays DHCP to Rackwake and to the server of proxy mode. The router passes packets
// of up to mtu bytes, and no fragments, which much firmware cannot put together.
func (l *Lab) AddRelayedSegment(ctx context.Context, mtu int) (*Segment, error) {
	s, err := l.addSegment(ctx, true)
	if err != nil {
		return nil, err
	}
	router, err := l.AddHost(ctx, relayAddress)
	if err != nil {
		return nil, err
	}
	gateway := s.Net + "1"
	err = l.net.ip(ctx,
		fmt.Sprintf("link add relay type veth peer name eth1 netns %d", router.ns.threadID),
		"link set relay master "+s.bridge+" up", "route add "+s.cidr()+" via "+relayAddress)
	if err == nil {
		err = router.ns.ip(ctx, "address add "+gateway+prefixLength+" dev eth1", "link set eth1 up mtu "+strconv.Itoa(mtu))
	}
	if err == nil {
		err = router.ns.forward()
	}
	if err == nil {
		err = router.ns.nft(ctx, `table ip whole { chain through { type filter hook forward priority 0; ip frag-off & 0x3fff != 0 drop; }; }`)
	}
	if err != nil {
		return nil, err
	}
	return s, l.startDnsmasq(ctx, router.ns, "relay", "--dhcp-relay="+gateway+","+ServerAddress, "--dhcp-relay="+gateway+","+routerAddress)
}

func (s *Segment) cidr() string { return s.Net + "0" + prefixLength }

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

func (ns *namespace) nft(ctx context.Context, rules string) error {
	if _, err := exec.LookPath("nft"); err != nil {
		return fmt.Errorf("%w: install nftables", err)
	}
	_, err := ns.output(ctx, "nft", rules)
	return err
}
