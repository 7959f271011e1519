package pxe

import (
	"net"

	"golang.org/x/sys/unix"
)

// receiveBuffer holds the packets of a thousand machines that start at once.
const receiveBuffer = 4 << 20

func setOptions(fd int, link Link, share bool) error {
	if share {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
	}
	// Only a privileged process may pass the system's limit.
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer) != nil {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, receiveBuffer); err != nil {
			return err
		}
	}
	// The TFTP library turns this on only when it starts to serve. A request that came while
	// the site was loading would then have no interface, and so get blocks of 512 bytes.
	if err := unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1); err != nil {
		return err
	}
	// Otherwise a broadcast may leave by another interface.
	return unix.BindToDevice(fd, link.Name)
}

// discardQueued drops the packets that wait in a socket, and returns their number.
func discardQueued(conn *net.UDPConn) (n int) {
	const most = 1 << 15 // more than the buffer holds; a flood may never let it run empty
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only once the socket is closed
			for ; n < most; n++ {
				if _, _, err := unix.Recvfrom(int(fd), nil, unix.MSG_DONTWAIT); err != nil {
					return
				}
			}
		})
	}
	return n
}
