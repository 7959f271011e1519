package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"golang.org/x/sys/unix"

	"github.com/rackwake/rackwake/internal/pxe"
)

// retryAfter is how long a machine waits for its nth try: 1, 2, 4 and then 8 s. It varies
// by a quarter, or the same burst would hit a server again and again.
func retryAfter(m machine, try int) time.Duration {
	jitter := 0.75 + rand.New(rand.NewPCG(uint64(m), uint64(try))).Float64()/2
	return time.Duration(jitter * float64(time.Second<<min(try, 3)))
}

// A dhcpClient is the one socket that all machines' exchanges share.
type dhcpClient struct {
	conn    *net.UDPConn
	lastXID atomic.Uint32
	// waiting has a chan []byte for each transaction id.
	waiting sync.Map
	// resent counts the requests that had no answer in time.
	resent atomic.Int64
}

func newDHCPClient() (*dhcpClient, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var setErr error
		err := raw.Control(func(fd uintptr) { setErr = errors.Join(unix.BindToDevice(int(fd), clients), widenBuffer(int(fd))) })
		return errors.Join(err, setErr)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", ":68")
	if err != nil {
		return nil, err
	}
	c := &dhcpClient{conn: conn.(*net.UDPConn)}
	go c.receive()
	return c, nil
}

func (c *dhcpClient) close() { c.conn.Close() }

func (c *dhcpClient) receive() {
	for buffer := make([]byte, 1500); ; {
		n, err := c.conn.Read(buffer)
		if err != nil {
			return
		}
		if replies, ok := c.waiting.Load(dhcpv4.TransactionID(buffer[4:8])); ok {
			select {
			case replies.(chan []byte) <- bytes.Clone(buffer[:n]):
			default: // only answers to repeats fill it
			}
		}
	}
}

// A lease is what a machine was acknowledged.
type lease struct {
	addr netip.Addr
	file string
}

// asIPXE makes a request that of a full iPXE, and no longer the firmware's.
func asIPXE(p *dhcpv4.DHCPv4) {
	p.UpdateOption(dhcpv4.OptUserClass("iPXE"))
	p.UpdateOption(dhcpv4.OptGeneric(pxe.OptionIPXE, []byte{pxe.FeatureHTTP, 1, 1, pxe.FeatureEFI, 1, 1}))
}

// exchange discovers and requests, as UEFI's PXE client does.
func (c *dhcpClient) exchange(m machine, changes ...dhcpv4.Modifier) (lease, error) {
	p := &dhcpv4.DHCPv4{OpCode: dhcpv4.OpcodeBootRequest, HWType: iana.HWTypeEthernet, ClientHWAddr: m.mac(), Options: dhcpv4.OptionsFromList(
		dhcpv4.OptMessageType(dhcpv4.MessageTypeDiscover), dhcpv4.OptMaxMessageSize(1472),
		dhcpv4.OptClientArch(iana.EFI_X86_64), dhcpv4.OptClassIdentifier(pxe.Class+":Arch:00007:UNDI:003000"),
		dhcpv4.OptParameterRequestList(dhcpv4.OptionSubnetMask, dhcpv4.OptionRouter, dhcpv4.OptionDomainNameServer, dhcpv4.OptionHostName),
	)}
	p.SetBroadcast()
	binary.BigEndian.PutUint32(p.TransactionID[:], c.lastXID.Add(1))
	for _, change := range changes {
		change(p)
	}
	replies := make(chan []byte, 8)
	c.waiting.Store(p.TransactionID, replies)
	defer c.waiting.Delete(p.TransactionID)

	offer, err := c.ask(m, p, replies, dhcpv4.MessageTypeOffer)
	if err != nil {
		return lease{}, err
	}
	p.UpdateOption(dhcpv4.OptMessageType(dhcpv4.MessageTypeRequest))
	p.UpdateOption(dhcpv4.OptServerIdentifier(offer.ServerIdentifier()))
	p.UpdateOption(dhcpv4.OptRequestedIPAddress(offer.YourIPAddr))
	ack, err := c.ask(m, p, replies, dhcpv4.MessageTypeAck)
	if err != nil {
		return lease{}, err
	}
	if !ack.YourIPAddr.Equal(offer.YourIPAddr) || !bytes.Equal(ack.ClientHWAddr, m.mac()) || ack.ServerIPAddr.String() != serverIP {
		return lease{}, fmt.Errorf("the offer of %s was followed by %s", offer.YourIPAddr, ack.Summary())
	}
	addr, _ := netip.AddrFromSlice(ack.YourIPAddr.To4())
	return lease{addr, ack.BootFileName}, nil
}

// ask sends a request until it is answered.
func (c *dhcpClient) ask(m machine, p *dhcpv4.DHCPv4, replies chan []byte, wanted dhcpv4.MessageType) (*dhcpv4.DHCPv4, error) {
	everyServer := netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), dhcpv4.ServerPort)
	for try, start := 0, time.Now(); time.Since(start) < patience; try++ {
		if _, err := c.conn.WriteToUDPAddrPort(p.ToBytes(), everyServer); err != nil {
			return nil, err
		}
		if reply, err := awaitReply(replies, wanted, time.After(retryAfter(m, try))); reply != nil || err != nil {
			return reply, err
		}
		c.resent.Add(1)
	}
	return nil, fmt.Errorf("no %s came", wanted)
}

// awaitReply returns nil if the time runs out.
func awaitReply(replies chan []byte, wanted dhcpv4.MessageType, timeout <-chan time.Time) (*dhcpv4.DHCPv4, error) {
	for {
		select {
		case <-timeout:
			return nil, nil
		case packet := <-replies:
			reply, err := dhcpv4.FromBytes(packet)
			switch {
			case err != nil || reply.MessageType() == wanted:
				return reply, err
			case reply.MessageType() != dhcpv4.MessageTypeOffer: // a repeated discover gets a second one
				return nil, fmt.Errorf("a %s came in place of the %s", reply.MessageType(), wanted)
			}
		}
	}
}

// expect is an exchange that must end in the machine's fixed address, and a file to boot.
func (c *dhcpClient) expect(m machine, file string, changes ...dhcpv4.Modifier) error {
	got, err := c.exchange(m, changes...)
	if want := (lease{m.addr(), file}); err == nil && got != want {
		return fmt.Errorf("it was given %s and %q, not %s and %q", got.addr, got.file, want.addr, want.file)
	}
	return err
}
