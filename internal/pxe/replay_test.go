package pxe

import (
	"bytes"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// The packets in testdata were captured from firmware under QEMU, with this MAC.
const (
	capturedMAC = "52:54:00:aa:bb:01"
	script      = BootURL + "/boot.ipxe"
	httpLoader  = BootURL + "/loaders/snponly.efi"
	everyone    = "255.255.255.255:68"
)

func captured(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".hex"))
	OK(t, err)
	packet, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	OK(t, err)
	return packet
}

func parsed(t *testing.T, packet []byte) *dhcpv4.DHCPv4 {
	t.Helper()
	p, err := dhcpv4.FromBytes(packet)
	OK(t, err)
	return p
}

// A bench is a responder whose loaders are placeholders in the site, whatever the host has.
type bench struct {
	*Rig
	t    *testing.T
	mode Mode
}

func newBench(t *testing.T, mode Mode, files Files) bench {
	t.Helper()
	files["assets/loaders/undionly.kpxe"], files["assets/loaders/snponly.efi"] = "bios", "uefi"
	files["assets/loaders/ipxe-arm64.efi"] = "arm64"
	return bench{NewRig(t, files), t, mode}
}

func (b bench) responder() *responder {
	return &responder{
		files{b.Fleet, Loaders{assets: b.Dirs.Assets}}, Config{Mode: b.mode},
		Link{Name: "test", Prefix: netip.MustParsePrefix("10.77.0.1/24"), MTU: 1500},
	}
}

// exchange returns the reply as it is on the wire, or nil, and where it goes.
func (b bench) exchange(packet []byte, from string, port uint16) (*dhcpv4.DHCPv4, string) {
	b.t.Helper()
	req, ok := classify(packet, netip.MustParseAddrPort(from), port)
	if !ok {
		return nil, ""
	}
	reply, to := b.responder().respond(req)
	if reply == nil {
		return nil, ""
	}
	return parsed(b.t, reply.ToBytes()), to.String()
}

func capturedSite(ip string) Files {
	return Files{"groups/lab.yaml": Header + "controllers: [{name: node1, domain: node1.example.com, mac: '" + capturedMAC + "', ip: " + ip + "}]\n"}
}

func checkEcho(t *testing.T, request, reply *dhcpv4.DHCPv4) {
	t.Helper()
	Equal(t, "xid", reply.TransactionID, request.TransactionID)
	Equal(t, "flags", reply.Flags, request.Flags)
	Equal(t, "MAC", reply.ClientHWAddr.String(), capturedMAC)
	Equal(t, "server", reply.ServerIdentifier().String(), "10.77.0.1")
	Equal(t, "option 97", string(reply.Options.Get(dhcpv4.OptionClientMachineIdentifier)), string(request.Options.Get(dhcpv4.OptionClientMachineIdentifier)))
	if reply.BootFileName != "" {
		Equal(t, "next server", reply.ServerIPAddr.String(), "10.77.0.1")
	}
	Equal(t, "fits every client", len(reply.ToBytes()) <= 548, true)
}

func TestReplayAsServer(t *testing.T) {
	for name, file := range map[string]string{
		"bios-ipxe-discover": script, "bios-ipxe-request": script,
		"bios-plain-rom-discover": "undionly.kpxe", "bios-plain-rom-request": "undionly.kpxe",
		"uefi-discover": "snponly.efi", "uefi-request": "snponly.efi",
		"uefi-ipxe-discover": script, "uefi-ipxe-other-user-class-discover": script, "arm64-ipxe-discover": script,
		"linux-udhcpc-discover": "", "uefi-http-discover": httpLoader, "arm64-discover": "ipxe-arm64.efi",
	} {
		t.Run(name, func(t *testing.T) {
			packet := captured(t, name)
			request, ip, kind := parsed(t, packet), "10.77.0.50", dhcpv4.MessageTypeOffer
			if request.MessageType() == dhcpv4.MessageTypeRequest {
				ip, kind = request.RequestedIPAddress().String(), dhcpv4.MessageTypeAck
			}
			reply, to := newBench(t, Server, capturedSite(ip)).exchange(packet, "0.0.0.0:68", serverPort)
			if reply == nil {
				t.Fatal("no answer")
			}
			checkEcho(t, request, reply)
			Equal(t, "type", reply.MessageType(), kind)
			Equal(t, "address", reply.YourIPAddr.String(), ip)
			Equal(t, "mask", reply.SubnetMask().String(), "ffffff00")
			Equal(t, "file", reply.BootFileName, file)
			Equal(t, "class", reply.ClassIdentifier(), map[string]string{httpLoader: HTTPClass}[file])
			Equal(t, "destination", to, everyone)
		})
	}
}

func TestReplayAsProxy(t *testing.T) {
	for _, c := range []struct {
		name, from string
		port       uint16
		file, to   string
		atOnce     bool
	}{
		{"bios-ipxe-discover", "0.0.0.0:68", 67, script, everyone, true},
		{"bios-plain-rom-discover", "0.0.0.0:68", 67, "undionly.kpxe", everyone, true},
		{"uefi-discover", "0.0.0.0:68", 67, "snponly.efi", everyone, false},
		{"uefi-request-4011", "10.77.0.50:4011", 4011, "snponly.efi", "10.77.0.50:4011", false},
		{"uefi-ipxe-discover", "0.0.0.0:68", 67, script, everyone, true},
		{"uefi-ipxe-other-user-class-discover", "0.0.0.0:68", 67, script, everyone, true},
		{"uefi-ipxe-request-4011", "10.77.0.50:68", 4011, script, "10.77.0.50:68", true},
		{name: "bios-ipxe-request", from: "0.0.0.0:68", port: 67},
		{name: "bios-plain-rom-request", from: "0.0.0.0:68", port: 67},
		{name: "uefi-request", from: "0.0.0.0:68", port: 67},
		{name: "linux-udhcpc-discover", from: "0.0.0.0:68", port: 67},
		{"uefi-http-discover", "0.0.0.0:68", 67, httpLoader, everyone, false},
		{"arm64-discover", "0.0.0.0:68", 67, "ipxe-arm64.efi", everyone, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			packet := captured(t, c.name)
			reply, to := newBench(t, Proxy, capturedSite("")).exchange(packet, c.from, c.port)
			if Equal(t, "destination", to, c.to); reply == nil {
				return
			}
			checkEcho(t, parsed(t, packet), reply)
			Equal(t, "is an offer", reply.MessageType() == dhcpv4.MessageTypeOffer, c.port == serverPort)
			Equal(t, "address", reply.YourIPAddr.String(), "0.0.0.0")
			Equal(t, "file", reply.BootFileName, c.file)
			Equal(t, "class", reply.ClassIdentifier(), map[bool]string{false: "PXEClient", true: "HTTPClient"}[c.file == httpLoader])
			Equal(t, "option 43", bytes.HasPrefix(reply.Options.Get(dhcpv4.OptionVendorSpecificInformation), []byte{6, 1, 8}), c.atOnce)
		})
	}
}

func TestStrangersAndCutPacketsGetNoAnswer(t *testing.T) {
	names, err := filepath.Glob("testdata/*.hex")
	OK(t, err)
	Equal(t, "packets", len(names), 17)
	for _, mode := range []Mode{Server, Proxy} {
		strange := newBench(t, mode, Files{"groups/lab.yaml": Lab, "network.yaml": pool})
		listed := newBench(t, mode, capturedSite("10.77.0.50"))
		for _, name := range names {
			packet := captured(t, strings.TrimSuffix(filepath.Base(name), ".hex"))
			for _, port := range []uint16{serverPort, proxyPort} {
				if reply, _ := strange.exchange(packet, "0.0.0.0:68", port); reply != nil {
					t.Errorf("%s as %s: an unlisted machine was answered", name, mode)
				}
			}
			for length := range min(len(packet), 243) {
				if reply, _ := listed.exchange(packet[:length], "0.0.0.0:68", serverPort); reply != nil {
					t.Errorf("%s cut at %d was answered", name, length)
				}
			}
		}
		Equal(t, "log lines about the stranger", strings.Count(strange.Logged.String(), capturedMAC), 1)
	}
}

func TestOddFirmware(t *testing.T) {
	without := dhcpv4.WithoutOption
	for name, c := range map[string]struct {
		packet string
		change dhcpv4.Modifier
		file   string
	}{
		"architecture 9":      {"uefi-discover", dhcpv4.WithOption(dhcpv4.OptClientArch(9)), "snponly.efi"},
		"a list":              {"uefi-discover", dhcpv4.WithOption(dhcpv4.OptClientArch(iana.EFI_IA32, 7)), "snponly.efi"},
		"no option 93":        {"uefi-discover", without(dhcpv4.OptionClientSystemArchitectureType), "snponly.efi"},
		"no option 97":        {"uefi-discover", without(dhcpv4.OptionClientMachineIdentifier), "snponly.efi"},
		"a bare class":        {"uefi-discover", dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient")), "snponly.efi"},
		"iPXE without HTTP":   {"bios-ipxe-discover", dhcpv4.WithGeneric(OptionIPXE, []byte{FeatureBzImage, 1, 1}), "undionly.kpxe"},
		"iPXE without Linux":  {"bios-ipxe-discover", dhcpv4.WithGeneric(OptionIPXE, []byte{FeatureHTTP, 1, 1}), "undionly.kpxe"},
		"a broken option 175": {"bios-ipxe-discover", dhcpv4.WithGeneric(OptionIPXE, []byte{FeatureHTTP, 200, 1}), "undionly.kpxe"},
	} {
		p := parsed(t, captured(t, c.packet))
		c.change(p)
		reply, _ := newBench(t, Proxy, capturedSite("")).exchange(p.ToBytes(), "0.0.0.0:68", serverPort)
		if reply == nil || reply.BootFileName != c.file {
			t.Errorf("%s: got %v, want %s", name, reply, c.file)
		}
	}
}

func TestDHCPIsCounted(t *testing.T) {
	b := newBench(t, Server, capturedSite("10.77.0.9"))
	other := parsed(t, captured(t, "uefi-discover"))
	other.ClientHWAddr[5]++
	for _, packet := range [][]byte{captured(t, "uefi-discover"), captured(t, "uefi-discover"), captured(t, "uefi-request"), other.ToBytes()} {
		b.exchange(packet, "0.0.0.0:68", serverPort)
	}
	const name = "rackwake_dhcp_requests_total"
	Contains(t, b.Scrape(), name+`{outcome="offer"} 2`, name+`{outcome="nak"} 1`, name+`{outcome="unlisted"} 1`, name+`{outcome="ack"} 0`)
}

func TestOptionsWithoutAnEnd(t *testing.T) {
	packet := bytes.TrimSuffix(bytes.TrimRight(captured(t, "uefi-discover"), "\x00"), []byte{255})
	_, to := newBench(t, Proxy, capturedSite("")).exchange(packet, "0.0.0.0:68", serverPort)
	Equal(t, "destination", to, everyone)
}

func TestMissingLoaderShowsInStatus(t *testing.T) {
	b := newBench(t, Proxy, capturedSite(""))
	OK(t, os.Remove(filepath.Join(b.Dirs.Assets, "loaders/snponly.efi")))
	_, to := b.exchange(captured(t, "uefi-discover"), "0.0.0.0:68", serverPort)
	Equal(t, "destination", to, "")
	Equal(t, "problem", b.Row("node1").Problem, fleet.ProblemBoot)
	Contains(t, b.Row("node1").Message, "apt install ipxe")

	Write(t, b.Dirs, Files{"assets/loaders/ipxe.efi": "other build"})
	reply, _ := b.exchange(captured(t, "uefi-discover"), "0.0.0.0:68", serverPort)
	Equal(t, "file", reply.BootFileName, "ipxe.efi")
	Equal(t, "problem", b.Row("node1").Problem, "")
}

func TestRelayedRequest(t *testing.T) {
	files := capturedSite("")
	files["network.yaml"] = pool + "  - {cidr: 10.88.0.0/24, range: 10.88.0.1-10.88.0.9}\n"
	p := parsed(t, captured(t, "uefi-discover"))
	p.GatewayIPAddr = net.ParseIP("10.88.0.1")
	p.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionRelayAgentInformation, []byte{1, 1, 7}))
	reply, to := newBench(t, Server, files).exchange(p.ToBytes(), "10.88.0.1:67", serverPort)
	Equal(t, "destination", to, "10.88.0.1:67")
	Equal(t, "address", reply.YourIPAddr.String(), "10.88.0.2")
	Equal(t, "option 82", string(reply.Options.Get(dhcpv4.OptionRelayAgentInformation)), "\x01\x01\x07")
}

// The packet is iPXE's, as ISC's `dhcrelay -a` passed it on from its interface Gi1-0-7.
func TestThroughARealRelay(t *testing.T) {
	packet, b := captured(t, "bios-ipxe-through-dhcrelay"), newBench(t, Proxy, Files{"groups/lab.yaml": Lab})
	Equal(t, "it asks for a broadcast", parsed(t, packet).IsBroadcast(), false)
	b.exchange(packet, "10.77.0.2:67", serverPort)
	s := b.Strangers()[0]
	Equal(t, "where it is", s.Relay.String()+" "+s.Port, "10.88.0.1 Gi1-0-7")

	b.Edit(Files{"groups/new.yaml": Header + "controllers:\n  " + s.Entry + "\n"})
	reply, to := b.exchange(packet, "10.77.0.2:67", serverPort)
	Equal(t, "destination", to, "10.88.0.1:67")
	Equal(t, "file", reply.BootFileName, script)
	Equal(t, "option 82", reply.RelayAgentInfo().String(), parsed(t, packet).RelayAgentInfo().String())
	Equal(t, "the relay is to broadcast an offer that has no address", reply.IsBroadcast(), true)
}
