package faulttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/sys/unix"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// A dhcpClient speaks for any number of NICs on the client's end of the cable.
type dhcpClient struct {
	*dhcpSocket
	// to is where its packets go. It hears only the server from, unless that is nil.
	to, from net.IP
}

type dhcpSocket struct {
	conn    net.PacketConn
	mu      sync.Mutex
	waiting map[dhcpv4.TransactionID]func(*dhcpv4.DHCPv4)
}

func newDHCPClient(t *testing.T) *dhcpClient {
	t.Helper()
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) {
			err = errors.Join(unix.BindToDevice(int(fd), "client"), unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 4<<20))
		}), err)
	}}
	conn, err := config.ListenPacket(t.Context(), "udp4", ":68")
	OK(t, err)
	t.Cleanup(func() { conn.Close() })
	socket := &dhcpSocket{conn: conn, waiting: map[dhcpv4.TransactionID]func(*dhcpv4.DHCPv4){}}
	go socket.receive()
	return &dhcpClient{dhcpSocket: socket, to: net.IPv4bcast}
}

// choosing returns a client that broadcasts, and takes the offers of only one server.
func (c *dhcpClient) choosing(server string) *dhcpClient {
	return &dhcpClient{c.dhcpSocket, net.IPv4bcast, net.ParseIP(server)}
}

// only returns a client that no other server hears.
func (c *dhcpClient) only(server string) *dhcpClient {
	return &dhcpClient{c.dhcpSocket, net.ParseIP(server), net.ParseIP(server)}
}

func (c *dhcpSocket) receive() {
	for buffer := make([]byte, 1500); ; {
		n, _, err := c.conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		if reply, err := dhcpv4.FromBytes(buffer[:n]); err == nil {
			c.mu.Lock()
			if take := c.waiting[reply.TransactionID]; take != nil {
				take(reply)
			}
			c.mu.Unlock()
		}
	}
}

func (c *dhcpClient) send(packet []byte) error {
	_, err := c.conn.WriteTo(packet, &net.UDPAddr{IP: c.to, Port: 67})
	return err
}

// exchange sends a packet, again and again as firmware does, until it has an answer.
func (c *dhcpClient) exchange(ctx context.Context, p *dhcpv4.DHCPv4) (*dhcpv4.DHCPv4, error) {
	replies := make(chan *dhcpv4.DHCPv4, 1)
	c.mu.Lock()
	c.waiting[p.TransactionID] = func(reply *dhcpv4.DHCPv4) {
		if len(replies) == 0 && (c.from == nil || c.from.Equal(reply.ServerIdentifier())) {
			replies <- reply
		}
	}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, p.TransactionID)
	}()
	for again := time.Tick(500 * time.Millisecond); ; {
		if err := c.send(p.ToBytes()); err != nil {
			return nil, err
		}
		select {
		case reply := <-replies:
			return reply, nil
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer to the %s of %s: %w", p.MessageType(), p.ClientHWAddr, ctx.Err())
		case <-again:
		}
	}
}

// asBIOS makes a packet that of a PXE ROM.
var asBIOS = dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00000:UNDI:002001"))

// A lease is what an acknowledgement gave.
type lease struct {
	addr netip.Addr
	file string
}

// lease goes from discover to acknowledgement.
func (c *dhcpClient) lease(ctx context.Context, nic net.HardwareAddr, modifiers ...dhcpv4.Modifier) (lease, error) {
	discover, err := dhcpv4.NewDiscovery(nic, modifiers...)
	if err != nil {
		return lease{}, err
	}
	offer, err := c.exchange(ctx, discover)
	if err != nil {
		return lease{}, err
	}
	request, err := dhcpv4.NewRequestFromOffer(offer, modifiers...)
	if err != nil {
		return lease{}, err
	}
	request.TransactionID[0]++ // so that a second offer is not taken for the answer
	ack, err := c.exchange(ctx, request)
	if err != nil {
		return lease{}, err
	}
	if ack.MessageType() != dhcpv4.MessageTypeAck {
		return lease{}, fmt.Errorf("%w: %s for %s, which was offered to %s", errWrong, ack.MessageType(), offer.YourIPAddr, nic)
	}
	addr, _ := netip.AddrFromSlice(ack.YourIPAddr.To4())
	return lease{addr, ack.BootFileName}, nil
}
