package pxe

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// When power returns, machines ask while the site is still loading.
func TestARequestFromBeforeServingGetsLargeBlocks(t *testing.T) {
	b := newBench(t, Off, Files{"groups/lab.yaml": Lab, "assets/loaders/ipxe.efi": loader})
	conn, err := listenUDP(Link{Name: "lo"}, netip.MustParseAddrPort("127.0.0.1:0"), false)
	Require(t, err)
	client, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	OK(t, err)
	defer client.Close()
	OK(t, client.SetDeadline(time.Now().Add(time.Minute)))
	_, err = client.WriteTo(captured(t, "uefi-tftp-read"), conn.LocalAddr())
	OK(t, err)

	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- serveTFTP(ctx, conn, b.responder()) }()
	options := make([]byte, 100)
	n, err := client.Read(options)
	stop()
	OK(t, <-done)
	OK(t, err)
	Equal(t, "options", string(options[:n]), "\x00\x06blksize\x001388\x00")
}
