package doctor

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sys/unix"
)

const udpHeader = 8

// A tap speaks as a DHCP client on a link without binding port 68, which the host's own
// client may hold.
type tap struct {
	// out is a raw IP socket. The kernel gives its frames the host's own MAC, so no switch
	// learns a machine's on the wrong port, and hands its broadcasts to servers on this host too.
	out *net.IPConn
	// in gives IP packets. As a packet socket it hears those servers' answers on their way
	// out, and others before any firewall or reverse path filter does.
	in interface {
		io.ReadCloser
		SetReadDeadline(time.Time) error
	}
}

// toClients is a socket filter for IPv4 packets to UDP port 68.
var toClients = []unix.SockFilter{
	{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 9}, // the protocol
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.IPPROTO_UDP, Jf: 4},
	{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},      // the header's length
	{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_IND, K: 2}, // the port
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: clientPort, Jf: 1},
	{Code: unix.BPF_RET | unix.BPF_K, K: 1 << 16},
	{Code: unix.BPF_RET | unix.BPF_K},
}

func openTap(ctx context.Context, iface *net.Interface, idle bool) (*tap, error) {
	conn, err := onDevice(iface.Name).ListenPacket(ctx, "ip4:17", "0.0.0.0")
	if err != nil {
		return nil, err
	}
	t := &tap{out: conn.(*net.IPConn)}
	if idle {
		// Nothing goes out, but a broadcast still comes back to the host's own sockets.
		t.in = t.out
	} else if t.in, err = listenOnWire(iface); err != nil {
		conn.Close()
		return nil, err
	}
	return t, nil
}

func listenOnWire(iface *net.Interface) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// Only a socket for all protocols sees what goes out.
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(toClients)), Filter: &toClients[0]})
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: iface.Index})
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), iface.Name), nil
}

func onDevice(name string) *net.ListenConfig {
	return &net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var bindErr error
		err := raw.Control(func(fd uintptr) { bindErr = unix.BindToDevice(int(fd), name) })
		return errors.Join(err, bindErr)
	}}
}

func (t *tap) close() {
	t.in.Close()
	t.out.Close()
}

func (t *tap) broadcast(p *dhcpv4.DHCPv4) error {
	payload := p.ToBytes()
	var datagram []byte
	for _, field := range []int{clientPort, serverPort, udpHeader + len(payload), 0} { // 0 is no checksum
		datagram = binary.BigEndian.AppendUint16(datagram, uint16(field))
	}
	_, err := t.out.WriteTo(append(datagram, payload...), &net.IPAddr{IP: net.IPv4bcast})
	return err
}

// next returns the next offer to any client, and its source.
func (t *tap) next() (*dhcpv4.DHCPv4, netip.Addr, error) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := t.in.Read(buffer)
		if err != nil {
			return nil, netip.Addr{}, err
		}
		start := int(buffer[0]&0xf)*4 + udpHeader
		if buffer[0]>>4 != 4 || n <= start {
			continue
		}
		// The library refuses options that stop without an End.
		p, err := dhcpv4.FromBytes(append(buffer[start:n:n], dhcpv4.OptionEnd.Code()))
		if err == nil && p.MessageType() == dhcpv4.MessageTypeOffer {
			return p, netip.AddrFrom4([4]byte(buffer[12:16])), nil
		}
	}
}
