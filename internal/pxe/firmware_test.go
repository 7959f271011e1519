package pxe

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// withKeys is capturedSite with more keys in the entry, and some more loaders.
func withKeys(keys string) Files {
	files := capturedSite("10.77.0.50, " + keys)
	for _, name := range []string{"ipxe.pxe", "ipxe.efi", "shimx64.efi", "grubx64.efi", "intel.efi"} {
		files["assets/loaders/"+name] = name
	}
	return files
}

func TestTheLoaderKey(t *testing.T) {
	for _, c := range []struct{ keys, packet, file, problem string }{
		{"loader: ipxe", "uefi-discover", "ipxe.efi", ""},
		{"loader: ipxe", "bios-plain-rom-discover", "ipxe.pxe", ""},
		{"loader: ipxe", "uefi-http-discover", BootURL + "/loaders/ipxe.efi", ""},
		{"loader: undionly", "uefi-discover", "snponly.efi", ""},
		{"loader: intel.efi", "uefi-discover", "intel.efi", ""},
		{"loader: shim", "uefi-discover", "shimx64.efi", ""},
		{"loader: shim", "uefi-ipxe-discover", script, ""},
		{"loader: shim", "bios-plain-rom-discover", "", "not for machines that netboot by BIOS"},
		{"loader: shim", "uefi-http-discover", "", "not for machines that netboot by x86-64 UEFI HTTP"},
		{"loader: shim, arch: aarch64", "arm64-discover", "", "put Fedora's shimaa64.efi and grubaa64.efi in"},
		{"loader: intel.efi", "bios-plain-rom-discover", "", "not for machines that netboot by BIOS"},
		{"loader: ipxe-arm64.efi", "uefi-discover", "", "not for machines that netboot by x86-64 UEFI"},
		{"loader: other.efi", "uefi-discover", "", "there is no other.efi"},
		{"loader: snponly, arch: aarch64", "arm64-discover", "", "snponly-arm64.efi"},
		// Another architecture than the entry's gets a loader that can say so.
		{"loader: intel.efi", "arm64-discover", "ipxe-arm64.efi", ""},
		{"loader: shim", "arm64-discover", "", "it is aarch64, and its entry is for x86_64"},
	} {
		t.Run(c.keys+" "+c.packet, func(t *testing.T) {
			b := newBench(t, Server, withKeys(c.keys))
			reply, _ := b.exchange(captured(t, c.packet), "0.0.0.0:68", serverPort)
			Equal(t, "file", reply.BootFileName, c.file)
			Equal(t, "it has a problem", b.Row("node1").Problem != "", c.problem != "")
			Contains(t, b.Row("node1").Message, c.problem)
		})
	}
}

func TestLacks(t *testing.T) {
	for keys, want := range map[string]string{"loader: shim": "", "loader: intel.efi": "", "loader: other.kpxe": "no other.kpxe for BIOS", "loader: shim, arch: arm64": "shimaa64.efi"} {
		b := newBench(t, Server, withKeys(keys))
		lacks := b.responder().loaders.Lacks(b.Site().Machines)
		Equal(t, keys, len(lacks), min(len(want), 1))
		Contains(t, strings.Join(lacks, "\n"), want)
	}

	b := newBench(t, Server, capturedSite("10.77.0.50, loader: shim"))
	Write(t, b.Dirs, Files{"debian.efi": "signed"})
	debian := []string{b.Dirs.Data + "/debian.efi"}
	lacks := Loaders{b.Dirs.Assets, map[string][]string{"shimx64.efi": debian, "grubx64.efi": debian}}.Lacks(b.Site().Machines)
	Contains(t, strings.Join(lacks, "\n"), "debian.efi is not Fedora's shim")
}

func TestHTTPBootAndItsLoop(t *testing.T) {
	b := newBench(t, Off, withKeys("loader: intel.efi"))
	ask := func(method, path string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
		r.RemoteAddr = "10.77.0.50:1024"
		WithLoaders(b.Fleet, http.NotFoundHandler()).ServeHTTP(w, r)
		return w
	}
	for _, path := range []string{"/loaders/", "/loaders/../../state/keys.json", "/loaders/../loaders/intel.efi", "/loaders/none.efi"} {
		Equal(t, path, ask(http.MethodGet, path).Code, http.StatusNotFound)
	}
	Contains(t, ask(http.MethodGet, "/loaders/autoexec.ipxe").Body.String(), script)

	load := func(times int) fleet.Problem {
		for range times {
			Equal(t, "size", ask(http.MethodHead, "/loaders/intel.efi").Header().Get("Content-Length"), "9")
			Equal(t, "type", ask(http.MethodGet, "/loaders/intel.efi").Header().Get("Content-Type"), "application/efi")
		}
		return b.Row("node1").Problem
	}
	Equal(t, "after two loads", load(2), "")
	b.Pass(fleet.LeaseTime)
	Equal(t, "after two more, much later", load(2), "")
	Equal(t, "after a third", load(1), fleet.ProblemLoop)
	b.Served("node1")
	Equal(t, "once it gets further", load(0), "")
}

func TestUnlistedFirmwareIsRemembered(t *testing.T) {
	b := newBench(t, Proxy, Files{"groups/lab.yaml": Lab})
	b.exchange(captured(t, "linux-udhcpc-discover"), "0.0.0.0:68", serverPort)
	Equal(t, "strangers after a running system's request", len(b.Strangers()), 0)

	p := parsed(t, captured(t, "arm64-discover"))
	p.GatewayIPAddr = []byte{10, 88, 0, 1}
	p.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionRelayAgentInformation, []byte("\x01\x07Gi1/0/7\x02\x03\x00\n\xff")))
	p.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionClientMachineIdentifier, []byte("\x00\x33\x22\x11\x00\x55\x44\x77\x66\x88\x99\xaa\xbb\xcc\xdd\xee\xff")))
	b.exchange(p.ToBytes(), "10.88.0.1:67", serverPort)
	s := b.Strangers()[0]
	Equal(t, "the stranger", strings.Join([]string{s.MAC.String(), string(s.Arch), s.UUID, s.Relay.String(), s.Switch, s.Port}, " "),
		capturedMAC+" aarch64 00112233-4455-6677-8899-aabbccddeeff 10.88.0.1 0x000aff Gi1/0/7")

	b.Edit(Files{"groups/new.yaml": Header + "controllers:\n  " + s.Entry + "\n"})
	Equal(t, "its entry's architecture", b.Site().ByMAC(s.MAC).Arch, s.Arch)
	Equal(t, "errors", len(b.Site().Problems.Errors()), 0)
	Equal(t, "strangers once it is listed", len(b.Strangers()), 0)
}

func TestStrangersAreBounded(t *testing.T) {
	b := newBench(t, Proxy, Files{"groups/lab.yaml": Lab})
	first, other := captured(t, "uefi-discover"), parsed(t, captured(t, "uefi-discover"))
	for i := range fleet.MaxStrangers + 50 {
		b.Pass(1)
		b.exchange(first, "0.0.0.0:68", serverPort)
		other.ClientHWAddr = []byte{2, 0, 0, 0, byte(i >> 8), byte(i)}
		b.exchange(other.ToBytes(), "0.0.0.0:68", serverPort)
	}
	strangers := b.Strangers()
	Equal(t, "strangers", len(strangers), fleet.MaxStrangers)
	Equal(t, "the one that keeps asking", strangers[0].MAC.String(), capturedMAC)
	Equal(t, "the newest", strangers[len(strangers)-1].MAC.String(), other.ClientHWAddr.String())
}

func TestLeasesNameTheServerForDNS(t *testing.T) {
	for dns, want := range map[string]string{"": "10.77.0.1", ", dns: 10.77.0.9": "10.77.0.9"} {
		files := capturedSite("10.77.0.50")
		files["network.yaml"] = "subnets: [{cidr: 10.77.0.0/24" + dns + "}]\n"
		r := newBench(t, Server, files).responder()
		r.DNS = true
		req, _ := classify(captured(t, "linux-udhcpc-discover"), destination(request{}, answer{}), serverPort)
		reply, _ := r.respond(req)
		Equal(t, "DNS", reply.DNS()[0].String(), want)
	}
}

func TestGRUBTellsAGroupsMachineWhyItWaits(t *testing.T) {
	b := newBench(t, Off, Files{
		"groups/lab.yaml": Lab, "groups/all.json": `{"profile": "p"}`, "profiles/p.json": `{"id": "p", "boot": {"kernel": "/assets/k"}}`,
	})
	config := func(nic string) string { return string(b.responder().machineConfig(nic, "x86_64", fleet.Peer{})) }
	const held = "echo 'Rackwake cannot start this machine: "
	Contains(t, config(capturedMAC), held+"groups/all.json matches it", "hand it iPXE")
	Contains(t, config(b.Row("node1").MAC.String()), "if linux /assets/fedora-coreos/")

	b.Edit(Files{"groups/broken.json": "{"})
	Contains(t, config(capturedMAC), held, "groups/broken.json")
}

func TestAHostLoaderThatCannotBeOpenedIsPassedOver(t *testing.T) {
	dirs := Site(t, Files{"esp": "no folder", "debian.efi": "signed"})
	l := Loaders{dirs.Assets, map[string][]string{"shimx64.efi": {dirs.Data + "/esp/shimx64.efi", dirs.Data + "/debian.efi"}}}
	file, err := l.open("shimx64.efi")
	OK(t, err)
	defer file.Close()
	Equal(t, "the file", file.Name(), dirs.Data+"/debian.efi")
}
