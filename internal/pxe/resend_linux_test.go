package pxe

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestConnectionsResendSoon(t *testing.T) {
	config := ListenConfig()
	listener, err := config.Listen(t.Context(), "tcp4", "127.0.0.1:0")
	OK(t, err)
	defer listener.Close()
	client, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
	OK(t, err)
	defer client.Close()
	conn, err := listener.(*net.TCPListener).AcceptTCP()
	OK(t, err)
	defer conn.Close()
	file, err := conn.File()
	OK(t, err)
	defer file.Close()

	longest, err := unix.GetsockoptInt(int(file.Fd()), unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS)
	if errors.Is(err, unix.ENOPROTOOPT) {
		t.Skip("this kernel is older than 6.15")
	}
	Equal(t, "the longest wait in ms", longest, 1000)
	patience, err := unix.GetsockoptInt(int(file.Fd()), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT)
	OK(t, err)
	Equal(t, "the patience in ms", patience, 900_000)
}
