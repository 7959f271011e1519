package doctor

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

const udpHeader = 8

// A tap speaks as a DHCP client on a link without binding port 68, which the host's own
// client may hold.
type tap struct {
	// out is a raw IP socket. The kernel gives its frames the host's own MAC, so no switch
	// learns a machine's on the wrong port, and hands its broadcasts to servers on this host too.
	out *net.IPConn
	// in gives IP packets. As a packet socket it hears those servers' answers on their way
	// out, and others before any firewall or reverse path filter does.
	in interface {
		io.ReadCloser
		SetReadDeadline(time.Time) error
	}
}

func (t *tap) close() {
	t.in.Close()
	t.out.Close()
}

func (t *tap) broadcast(p *dhcpv4.DHCPv4) error {
	payload := p.ToBytes()
	var datagram []byte
	for _, field := range []int{dhcpv4.ClientPort, dhcpv4.ServerPort, udpHeader + len(payload), 0} { // 0 is no checksum
		datagram = binary.BigEndian.AppendUint16(datagram, uint16(field))
	}
	_, err := t.out.WriteTo(append(datagram, payload...), &net.IPAddr{IP: net.IPv4bcast})
	return err
}

// next returns the next offer to any client, and its source.
func (t *tap) next() (*dhcpv4.DHCPv4, netip.Addr, error) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := t.in.Read(buffer)
		if err != nil {
			return nil, netip.Addr{}, err
		}
		start := int(buffer[0]&0xf)*4 + udpHeader
		if buffer[0]>>4 != 4 || n <= start {
			continue
		}
		// The library refuses options that stop without an End.
		p, err := dhcpv4.FromBytes(append(buffer[start:n:n], dhcpv4.OptionEnd.Code()))
		if err == nil && p.MessageType() == dhcpv4.MessageTypeOffer {
			return p, netip.AddrFrom4([4]byte(buffer[12:16])), nil
		}
	}
}
