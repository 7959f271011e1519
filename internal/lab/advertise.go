package lab

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	ipv6HeaderSize      = 40
	routerSolicitation  = 133
	routerAdvertisement = 134
)

// answerSolicitations tells whoever looks for an IPv6 router that there is nothing
// to configure. Without an answer, iPXE from 2019 idles for 13 s at each netboot.
// It uses a packet socket, so that the host needs no IPv6.
func (l *Lab) answerSolicitations(bridge string) error {
	protocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IPV6))
	allNodes := &unix.SockaddrLinklayer{Protocol: protocol, Halen: 6, Addr: [8]byte{0x33, 0x33, 0, 0, 0, 1}}
	var fd int
	err := l.net.do(func() error {
		link, err := net.InterfaceByName(bridge)
		if err != nil {
			return err
		}
		allNodes.Ifindex = link.Index
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(protocol))
		return err
	})
	if err != nil {
		return fmt.Errorf("listening for router solicitations: %w", err)
	}
	socket := os.NewFile(uintptr(fd), "router advertisements")
	l.advertisers = append(l.advertisers, socket)
	conn, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	go func() {
		for packet := make([]byte, ipv6HeaderSize+1); ; {
			n, err := socket.Read(packet)
			if err != nil {
				return // The lab has closed.
			}
			if n == len(packet) && packet[6] == unix.IPPROTO_ICMPV6 && packet[ipv6HeaderSize] == routerSolicitation {
				// A lost answer costs only time.
				_ = conn.Control(func(fd uintptr) { _ = unix.Sendto(int(fd), emptyAdvertisement(), 0, allNodes) })
			}
		}
	}()
	return nil
}

// emptyAdvertisement is an IPv6 packet that offers no route, no prefix and no DHCPv6.
func emptyAdvertisement() []byte {
	const size = 16
	addresses := slices.Concat(netip.MustParseAddr("fe80::1").AsSlice(), netip.IPv6LinkLocalAllNodes().AsSlice())
	message := append([]byte{routerAdvertisement}, make([]byte, size-1)...)

	sum := size + unix.IPPROTO_ICMPV6
	for word := range slices.Chunk(slices.Concat(addresses, message), 2) {
		sum += int(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(message[2:], ^uint16(sum%0xffff))
	return slices.Concat([]byte{0x60, 0, 0, 0, 0, size, unix.IPPROTO_ICMPV6, 255}, addresses, message)
}
