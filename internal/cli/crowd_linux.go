package cli

import (
	"math"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

func maxDescriptors() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}

// sinceProgress returns how long ago data last moved on a connection, or zero if it cannot tell.
func sinceProgress(conn net.Conn) (silence time.Duration) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return 0
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // it fails if the connection has just closed
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			// A client that does not read is sent nothing, and one that has gone acknowledges nothing.
			sending := max(info.Last_data_sent, info.Last_ack_recv)
			silence = time.Duration(min(info.Last_data_recv, sending)) * time.Millisecond
		}
	})
	return silence
}
