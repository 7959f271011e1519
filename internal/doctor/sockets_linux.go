package doctor

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sys/unix"
)

// toClients is a socket filter for IPv4 packets to UDP port 68.
var toClients = []unix.SockFilter{
	{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 9}, // the protocol
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.IPPROTO_UDP, Jf: 4},
	{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},      // the header's length
	{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_IND, K: 2}, // the port
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: dhcpv4.ClientPort, Jf: 1},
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

// isBridge asks the driver, since /sys may be another network namespace's.
func isBridge(name string) bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	info, err := unix.IoctlGetEthtoolDrvinfo(fd, name)
	return err == nil && unix.ByteSliceToString(info.Driver[:]) == "bridge"
}
