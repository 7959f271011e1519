package doctor

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/pxe"
)

// A client is who a request claims to be from.
type client struct {
	nic mac.Addr
	// firmware is nil for an operating system.
	firmware *pxe.Firmware
	ipxe     bool
}

func (c client) String() string {
	switch {
	case c.firmware == nil:
		return "an operating system"
	case c.ipxe:
		return "iPXE on " + c.firmware.Name
	}
	return c.firmware.Name
}

func (c client) isBIOS() bool {
	return c.firmware.Codes[0] == iana.INTEL_X86PC
}

// request never has the rapid commit option, with which a discover would take a lease.
func (c client) request(kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	p := &dhcpv4.DHCPv4{
		OpCode: dhcpv4.OpcodeBootRequest, HWType: iana.HWTypeEthernet, ClientHWAddr: c.nic[:],
		Options: dhcpv4.OptionsFromList(
			dhcpv4.OptMessageType(kind), dhcpv4.OptGeneric(pxe.MarkOption, []byte(pxe.Mark)), dhcpv4.OptMaxMessageSize(1472),
			dhcpv4.OptParameterRequestList(dhcpv4.OptionSubnetMask, dhcpv4.OptionRouter, dhcpv4.OptionDomainNameServer, dhcpv4.OptionVendorSpecificInformation,
				dhcpv4.OptionClassIdentifier, dhcpv4.OptionTFTPServerName, dhcpv4.OptionBootfileName, dhcpv4.OptionClasslessStaticRoute)),
	}
	rand.Read(p.TransactionID[:])
	p.SetBroadcast() // or the answer would go to the machine itself
	if c.firmware == nil {
		return p
	}
	arch := c.firmware.Codes[0]
	p.UpdateOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("%s:Arch:%05d:UNDI:002001", pxe.Class, uint16(arch))))
	p.UpdateOption(dhcpv4.OptClientArch(arch))
	p.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionClientNetworkInterfaceIdentifier, []byte{1, 2, 1}))
	if c.ipxe {
		const featurePXE = 0x21
		features := []byte{pxe.FeatureHTTP, 1, 1, pxe.FeatureEFI, 1, 1}
		if c.isBIOS() {
			features = []byte{pxe.FeatureHTTP, 1, 1, pxe.FeatureBzImage, 1, 1, featurePXE, 1, 1}
		}
		p.UpdateOption(dhcpv4.OptGeneric(pxe.OptionIPXE, features))
		p.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionUserClassInformation, []byte("iPXE")))
	}
	return p
}

// An offer is what a server answered.
type offer struct {
	to     client
	server netip.Addr
	// addr is zero in a proxy's offer.
	addr netip.Prefix
	// routed and resolves say that it names a router and a DNS server.
	routed, resolves bool
	// next is the TFTP server's address or name.
	next, file string
	// pxe says that firmware will take it for a boot server's, even without a file.
	pxe bool
}

func readOffer(p *dhcpv4.DHCPv4, to client, source netip.Addr) offer {
	text := func(s string) string { return strings.Split(s, "\x00")[0] }
	o := offer{
		to: to, server: cmp.Or(addrOf(p.ServerIdentifier()), source),
		routed: len(p.Router()) > 0 || p.Options.Has(dhcpv4.OptionClasslessStaticRoute), resolves: len(p.DNS()) > 0,
		file: cmp.Or(text(p.BootFileNameOption()), p.BootFileName), next: cmp.Or(text(p.TFTPServerName()), p.ServerHostName),
		pxe: strings.HasPrefix(p.ClassIdentifier(), pxe.Class),
	}
	if next := addrOf(p.ServerIPAddr); next.IsValid() {
		o.next = next.String()
	}
	if addr := addrOf(p.YourIPAddr); addr.IsValid() {
		bits, _ := p.SubnetMask().Size()
		o.addr = netip.PrefixFrom(addr, bits)
	}
	return o
}

func (o offer) leases() bool { return o.addr.IsValid() }

func (o offer) boots() bool { return o.to.firmware != nil && (o.file != "" || o.pxe) }

// addrOf returns zero for 0.0.0.0.
func addrOf(ip net.IP) netip.Addr {
	if addr, _ := netip.AddrFromSlice(ip.To4()); !addr.IsUnspecified() {
		return addr
	}
	return netip.Addr{}
}
