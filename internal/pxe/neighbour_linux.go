package pxe

import (
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rackwake/rackwake/internal/mac"
)

// arpRequest is struct arpreq of arp(7).
type arpRequest struct {
	addr     unix.RawSockaddrInet4
	hardware struct {
		family uint16
		nic    mac.Addr
		_      [8]byte
	}
	_      int32 // flags
	_      unix.RawSockaddr
	device [unix.IFNAMSIZ]byte
}

// neighbour returns the MAC that the kernel has for an address on one of its links, or zero.
// It asks for the one entry: /proc/net/arp has a line for each machine of a storm.
func neighbour(addr netip.Addr) mac.Addr {
	links, _ := net.Interfaces() // without them, no address is known
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return mac.Addr{}
	}
	defer unix.Close(socket)
	for _, link := range links {
		if !addr.Is4() || len(link.HardwareAddr) != len(mac.Addr{}) {
			continue
		}
		request := arpRequest{addr: unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: addr.As4()}}
		copy(request.device[:], link.Name)
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCGARP, uintptr(unsafe.Pointer(&request)))
		if nic := request.hardware.nic; errno == 0 && nic != (mac.Addr{}) { // zero while ARP has no answer
			return nic
		}
	}
	return mac.Addr{}
}
