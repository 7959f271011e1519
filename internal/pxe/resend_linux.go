package pxe

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// resendSoon keeps a listener's connections from waiting long to send a lost packet again.
// iPXE answers a repeat with the timestamp of the first copy, which Linux takes for a slow
// round trip. On a lossy link each wait then lengthens the next, up to two minutes.
func resendSoon(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		// A kernel before 6.15 refuses, and keeps its own timing.
		if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS, 1000) == nil {
			// Linux counts tries, so it would now give up after seconds, and not after 15 minutes.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 15*60*1000)
		}
	})
}
