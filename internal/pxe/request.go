package pxe

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/mac"
)

// A client is the kind of program that sent a request.
type client int

const (
	// system is an operating system, or firmware that does not boot by PXE.
	system client = iota
	// rom is PXE firmware, or an iPXE too cut down for our scripts.
	rom
	// fullIPXE can fetch a script over HTTP and boot Linux.
	fullIPXE
)

// iPXE's option 175, and the features in it.
const (
	optionIPXE     = dhcpv4.GenericOptionCode(175)
	featureHTTP    = 0x13
	featureBzImage = 0x18
	featureEFI     = 0x24
)

const pxeClass = "PXEClient"

// A request is a DHCP packet, with what can be told from it alone.
type request struct {
	*dhcpv4.DHCPv4
	from netip.AddrPort
	// port is the server's port that it came to.
	port   uint16
	nic    mac.Addr
	client client
	archs  []iana.Arch
	// These are zero where the packet has no address.
	relay, holds, wants, server netip.Addr
}

// classify parses a packet. It reports false for anything but a DHCP request of
// an Ethernet client.
func classify(packet []byte, from netip.AddrPort, port uint16) (request, bool) {
	// The library refuses options that stop without an End, and ignores what follows one.
	p, err := dhcpv4.FromBytes(slices.Concat(packet, []byte{dhcpv4.OptionEnd.Code()}))
	if err != nil || p.OpCode != dhcpv4.OpcodeBootRequest || p.HWType != iana.HWTypeEthernet || len(p.ClientHWAddr) != len(mac.Addr{}) {
		return request{}, false
	}
	return request{
		DHCPv4: p, from: from, port: port, nic: mac.Addr(p.ClientHWAddr), client: clientOf(p), archs: archsOf(p),
		relay: addrOf(p.GatewayIPAddr), holds: addrOf(p.ClientIPAddr), wants: addrOf(p.RequestedIPAddress()), server: addrOf(p.ServerIdentifier()),
	}, true
}

// clientOf knows iPXE by option 175. A build may have any user class, and one that
// is taken for a ROM is chainloaded for ever.
func clientOf(p *dhcpv4.DHCPv4) client {
	features := map[byte]bool{}
	for rest := p.Options.Get(optionIPXE); len(rest) >= 2; rest = rest[min(len(rest), 2+int(rest[1])):] {
		features[rest[0]] = true
	}
	switch {
	case features[featureHTTP] && (features[featureBzImage] || features[featureEFI]):
		return fullIPXE
	case len(features) > 0 || strings.HasPrefix(p.ClassIdentifier(), pxeClass):
		return rom
	}
	return system
}

// archsOf reads option 93. Without it, the class may name the architecture, and a
// client that has neither is older than UEFI.
func archsOf(p *dhcpv4.DHCPv4) []iana.Arch {
	if archs := p.ClientArch(); len(archs) > 0 {
		return archs
	}
	digits, _, _ := strings.Cut(strings.TrimPrefix(p.ClassIdentifier(), pxeClass+":Arch:"), ":")
	if arch, err := strconv.ParseUint(digits, 10, 16); err == nil {
		return []iana.Arch{iana.Arch(arch)}
	}
	return []iana.Arch{iana.INTEL_X86PC}
}

func addrOf(ip net.IP) netip.Addr {
	if addr, _ := netip.AddrFromSlice(ip.To4()); !addr.IsUnspecified() {
		return addr
	}
	return netip.Addr{}
}
