package pxe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
)

var broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

func listenDHCP(link Link, mode Mode) (*net.UDPConn, error) {
	conn, err := listenUDP(link, netip.AddrPortFrom(netip.IPv4Unspecified(), serverPort), false)
	if mode == Proxy && errors.Is(err, syscall.EADDRINUSE) {
		// The network's DHCP server may run on this host, as libvirt's does. Bound to the
		// broadcast address, a proxy hears discovers and takes no renewal from that server.
		// Another Rackwake does not share its port, so this fails beside one.
		return listenUDP(link, netip.AddrPortFrom(broadcast, serverPort), true)
	}
	return conn, err
}

// listenUDP binds a port on one interface. The DHCP library's own listener sets
// SO_REUSEPORT, with which a second server would start without a word.
func listenUDP(link Link, addr netip.AddrPort, share bool) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var setErr error
		err := raw.Control(func(fd uintptr) { setErr = setOptions(int(fd), link, share) })
		return errors.Join(err, setErr)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", addr.String())
	switch {
	case errors.Is(err, os.ErrPermission):
		program, _ := os.Executable() // only for the message
		return nil, fmt.Errorf("UDP port %d on %s needs privileges; run as root, or grant them with `sudo setcap cap_net_bind_service,cap_net_raw+ep %s`", addr.Port(), link.Name, program)
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("UDP port %d on %s: %w; stop the other server, which `ss -ulpn sport = :%d` names", addr.Port(), link.Name, syscall.EADDRINUSE, addr.Port())
	case err != nil:
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}
