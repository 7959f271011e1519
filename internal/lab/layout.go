package lab

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/rackwake/rackwake/internal/site"
)

// A layout gives machines the addresses that they would have on the site's real network.
type layout struct {
	site    *site.Snapshot
	fixed   map[netip.Addr]bool
	subnets []Subnet
}

// planSubnets returns the subnets that the machines are on, and a free address on the
// first, which also takes the machines that have no ip.
func planSubnets(s *site.Snapshot, machines []*site.Machine) (subnets []Subnet, desk netip.Addr, err error) {
	l := layout{site: s, fixed: map[netip.Addr]bool{}}
	for _, m := range s.Machines {
		l.fixed[m.IP] = true
	}
	pooled := slices.IndexFunc(s.Subnets, func(s site.Subnet) bool { return s.Pool.First.IsValid() })
	if pooled >= 0 && slices.ContainsFunc(machines, func(m *site.Machine) bool { return !m.IP.IsValid() }) {
		l.add(s.Subnets[pooled])
	}
	for _, m := range machines {
		if m.IP.IsValid() && subnetOf(l.subnets, m.IP) < 0 {
			l.add(l.around(m.IP))
		}
	}
	if l.subnets == nil {
		usual := numberedSubnet(0)
		l.add(site.Subnet{CIDR: usual.CIDR, Pool: usual.Pool})
	}

	first := &l.subnets[0]
	desk = l.free(first.CIDR, first.Server)
	if first.Pool.Contains(desk) {
		first.Pool.Last = desk.Prev()
	}
	for i, s := range l.subnets {
		if !s.Server.IsValid() || i == 0 && (!desk.IsValid() || s.Pool.Last.Less(s.Pool.First)) {
			return nil, desk, fmt.Errorf("%s has no room for the lab's own two addresses; widen it in network.yaml", s.CIDR)
		}
	}
	return l.subnets, desk, nil
}

func subnetOf(subnets []Subnet, addr netip.Addr) int {
	return slices.IndexFunc(subnets, func(s Subnet) bool { return s.CIDR.Contains(addr) })
}

// around returns the subnet that network.yaml has for an address, or else makes one up.
func (l *layout) around(addr netip.Addr) site.Subnet {
	if listed, ok := l.site.Subnet(addr); ok {
		return listed
	}
	// An address that ends in 0 or 255 shows that its network is larger than a /24.
	bits := 24
	for ; bits > 8; bits-- {
		wide := site.Subnet{CIDR: netip.PrefixFrom(addr, bits).Masked()}
		if !slices.ContainsFunc(l.site.Machines, func(m *site.Machine) bool { return wide.CIDR.Contains(m.IP) && !wide.Host(m.IP) }) {
			break
		}
	}
	for ; ; bits++ {
		cidr := netip.PrefixFrom(addr, bits).Masked()
		if !slices.ContainsFunc(l.site.Subnets, func(s site.Subnet) bool { return s.CIDR.Overlaps(cidr) }) &&
			!slices.ContainsFunc(l.subnets, func(s Subnet) bool { return s.CIDR.Overlaps(cidr) }) {
			return site.Subnet{CIDR: cidr}
		}
	}
}

func (l *layout) add(s site.Subnet) {
	hosts := site.Range{First: s.CIDR.Addr().Next(), Last: lastOf(s.CIDR).Prev()}
	server := s.Gateway
	for addr := hosts.First; !server.IsValid() && s.Host(addr); addr = addr.Next() {
		if !l.fixed[addr] {
			server = addr
		}
	}
	l.subnets = append(l.subnets, Subnet{Bridge: bridgeName(len(l.subnets)), CIDR: s.CIDR, Pool: cmp.Or(s.Pool, hosts), Server: server, Gateway: server})
}

// free returns the highest address that is neither fixed nor the server's, or zero.
func (l *layout) free(cidr netip.Prefix, server netip.Addr) netip.Addr {
	for addr := lastOf(cidr).Prev(); cidr.Addr().Less(addr); addr = addr.Prev() {
		if !l.fixed[addr] && addr != server {
			return addr
		}
	}
	return netip.Addr{}
}

func lastOf(cidr netip.Prefix) netip.Addr {
	last := cidr.Addr().As4()
	binary.BigEndian.PutUint32(last[:], binary.BigEndian.Uint32(last[:])|^uint32(0)>>cidr.Bits())
	return netip.AddrFrom4(last)
}
