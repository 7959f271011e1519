package faulttest

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// A mob is clients that do one thing over and over, until it is told to leave.
type mob struct {
	ctx    context.Context
	cancel context.CancelFunc
	all    sync.WaitGroup
}

func newMob(t *testing.T) *mob {
	m := &mob{}
	m.ctx, m.cancel = context.WithCancel(t.Context())
	t.Cleanup(m.leave)
	return m
}

func (m *mob) leave() {
	m.cancel()
	m.all.Wait()
}

// add starts n clients, and returns the count of their tries that had no error.
func (m *mob) add(n int, try func() error) *atomic.Int64 {
	var done atomic.Int64
	for range n {
		m.all.Go(func() {
			for m.ctx.Err() == nil {
				if try() == nil {
					done.Add(1)
				}
			}
		})
	}
	return &done
}

// hang connects to a port, begins something, and then neither reads nor writes until the
// server closes the connection.
func (m *mob) hang(port string, begin func(net.Conn) error) func() error {
	return func() error {
		conn, err := new(net.Dialer).DialContext(m.ctx, "tcp", serverIP+port)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(m.ctx, func() { conn.Close() })()
		if err := begin(conn); err != nil {
			return err
		}
		raw, err := conn.(*net.TCPConn).SyscallConn()
		if err != nil {
			return err
		}
		return raw.Read(func(fd uintptr) bool {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			return err != nil || info.State != unix.BPF_TCP_ESTABLISHED
		})
	}
}

func say(text string) func(net.Conn) error {
	return func(conn net.Conn) error {
		_, err := io.WriteString(conn, text)
		return err
	}
}

// datagrams returns a way to send packets to a port, from a socket that reads nothing.
func (m *mob) datagrams(t *testing.T, port string) func([]byte) error {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(m.ctx, "udp", serverIP+port)
	OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return func(packet []byte) error {
		_, err := conn.Write(packet)
		return err
	}
}

const mobClients = 16

// paced is add for mobClients that together make so many tries a second.
func (m *mob) paced(perSecond int, try func() error) *atomic.Int64 {
	pace := rate.NewLimiter(rate.Limit(perSecond), perSecond/10)
	return m.add(mobClients, func() error {
		if err := pace.Wait(m.ctx); err != nil {
			return err
		}
		return try()
	})
}
