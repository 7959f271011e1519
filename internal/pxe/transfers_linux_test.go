package pxe

import (
	"net"
	"strings"
	"testing"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// A reader has asked for a loader, and acknowledges nothing.
type reader struct {
	t        *testing.T
	conn     *net.UDPConn
	transfer *net.UDPAddr
}

// askFrom asks from the loopback address that ends in host.
func askFrom(t *testing.T, host byte, server *net.UDPAddr) *reader {
	t.Helper()
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, host)})
	OK(t, err)
	r := &reader{t: t, conn: conn}
	t.Cleanup(func() {
		r.abort()
		conn.Close()
	})
	OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.WriteToUDP(captured(t, "uefi-tftp-read"), server)
	OK(t, err)
	return r
}

// gets fails the test unless the first answer holds a text.
func (r *reader) gets(text string) *reader {
	r.t.Helper()
	packet := make([]byte, 100)
	n, transfer, err := r.conn.ReadFromUDP(packet)
	OK(r.t, err)
	if r.transfer = transfer; !strings.Contains(string(packet[:n]), text) {
		r.t.Fatalf("the answer is %q, without %q", packet[:n], text)
	}
	return r
}

func (r *reader) abort() {
	if r.transfer != nil {
		_, _ = r.conn.WriteToUDP([]byte("\x00\x05\x00\x08abort\x00"), r.transfer) // the transfer may have ended
		r.transfer = nil
	}
}

// Firmware gives up after an error, so a server with no room must say nothing.
func TestRequestsPastTheLimitGetNoError(t *testing.T) {
	b, server := startTFTP(t)
	var running []*reader
	for i := range maxTransfers {
		running = append(running, askFrom(t, byte(1+i%4), server).gets("blksize"))
	}
	late := askFrom(t, 5, server)
	// Each abort makes room for one, while ten ask.
	Until(t, time.Minute, "a request to be dropped", func() bool {
		for range 10 {
			askFrom(t, byte(6+len(running)%100), server)
		}
		if len(running) > 0 {
			running[0].abort()
			running = running[1:]
		}
		return !strings.Contains(b.Scrape(), `rackwake_tftp_transfers_total{outcome="busy"} 0`)
	})
	for _, r := range running {
		r.abort()
	}
	late.gets("blksize")
}

func TestOneAddressLeavesRoomForOthers(t *testing.T) {
	_, server := startTFTP(t)
	for range maxFromOne {
		askFrom(t, 1, server).gets("blksize")
	}
	askFrom(t, 1, server).gets("too many transfers")
	askFrom(t, 2, server).gets("blksize")
}
