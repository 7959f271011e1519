// These start no goroutine, and the race detector would make them ten times slower.

//go:build !race

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rackwake/rackwake/internal/site"
	"github.com/rackwake/rackwake/internal/testkit"
)

// oneMachine is a cluster file whose machine has further keys.
func oneMachine(keys string) string {
	return "profile: plain\nos_version: 44.20260707.3.1\ninstall_disk: vda\n" +
		`controllers: [{name: a, mac: "52:54:00:00:00:0a", domain: a.example.com, ` + keys + "}]\n"
}

func options(t *testing.T, files testkit.Files) Options {
	t.Helper()
	dirs := testkit.Site(t, files)
	for _, name := range site.OSFiles {
		testkit.Write(t, dirs, testkit.Files{
			"assets/fedora-coreos/44.20260707.3.1/x86_64/" + name: "", "assets/fedora-coreos/44.20260707.3.1/aarch64/" + name: "",
		})
	}
	return Options{Dirs: dirs, Firmwares: []Firmware{BIOS}, DiskMiB: 1}
}

func planOf(t *testing.T, o Options) *Plan {
	t.Helper()
	p, problems, err := NewPlan(o)
	if p == nil {
		t.Fatal(problems, err)
	}
	return p
}

func TestDisksAppearUnderTheirNames(t *testing.T) {
	const data = testkit.Butane + `storage:
  disks: [{device: /dev/sdc}, {device: /dev/disk/by-id/coreos-boot-disk}]
  filesystems: [{device: /dev/vda, format: xfs}, {device: /dev/sdc1, format: xfs}, {device: /dev/disk/by-partlabel/var, format: xfs}]
`
	for _, tt := range []struct {
		name, snippet string
		want          []Disk
	}{
		{name: "sda", want: []Disk{{Bus: SCSI, Boots: true}}},
		{name: "/dev/vdb", want: []Disk{{Bus: Virtio}, {Bus: Virtio, Boots: true}}},
		{name: "nvme1n1", want: []Disk{{Bus: NVMe}, {Bus: NVMe, Boots: true}}},
		{name: "disk/by-id/virtio-os", want: []Disk{{Bus: Virtio, Serial: "os", Boots: true}}},
		{name: "disk/by-id/ata-Samsung_SSD_870_S6PE", want: []Disk{{Bus: SATA, Model: "Samsung_SSD_870", Serial: "S6PE", Boots: true}}},
		{name: "disk/by-id/scsi-35000c500a1b2c3d4", want: []Disk{{Bus: SCSI, WWN: "5000c500a1b2c3d4", Boots: true}}},
		{"sda", data, []Disk{{Bus: SCSI, Boots: true}, {Bus: SCSI}, {Bus: SCSI}, {Bus: Virtio}}},
	} {
		files := testkit.Files{"groups/a.yaml": oneMachine("install_disk: " + tt.name)}
		if tt.snippet != "" {
			files["groups/a.yaml"] += "controller_snippets: [data.bu]\n"
			files["groups/data.bu"] = tt.snippet
		}
		if got := planOf(t, options(t, files)).Machines[0].VM.Disks; !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestFirmwareSuitsTheMachine(t *testing.T) {
	for keys, want := range map[string]Firmware{
		"": BIOS, "loader: shim": SecureBoot, "loader: mine.efi": UEFI, "loader: mine.kpxe": BIOS, "arch: aarch64": ARM64,
		"install_disk: sda": BIOS, "install_disk: vdb": BIOS, "install_disk: sdb": UEFI, "install_disk: nvme1n1": UEFI,
	} {
		testkit.Equal(t, keys, planOf(t, options(t, testkit.Files{"groups/a.yaml": oneMachine(keys)})).Machines[0].VM.Firmware, want)
	}
}

func TestSubnetsFollowTheSite(t *testing.T) {
	const listed = `subnets:
  - {cidr: 172.16.0.0/16, gateway: 172.16.0.9, dns: 9.9.9.9}
  - {cidr: 192.168.5.0/24, range: 192.168.5.200-192.168.5.254}
`
	const worker = `workers: [{name: b, mac: "52:54:00:00:00:0b", domain: b.example.com}]`
	for _, tt := range []struct{ name, cluster, network, want string }{
		{"no addresses", oneMachine(""), "", "[{10.77.0.0/24 10.77.0.1 {10.77.0.100 10.77.0.200}}] 10.77.0.254 on br0"},
		{"an ip where the server would be", oneMachine("ip: 192.0.2.1"), "", "[{192.0.2.0/24 192.0.2.2 {192.0.2.1 192.0.2.253}}] 192.0.2.254 on br0"},
		{"an ip that is no host of a /24", oneMachine("ip: 10.0.0.255"), "", "[{10.0.0.0/23 10.0.0.1 {10.0.0.1 10.0.1.253}}] 10.0.1.254 on br0"},
		{"a listed gateway", oneMachine("ip: 172.16.3.3"), listed, "[{172.16.0.0/16 172.16.0.9 {172.16.0.1 172.16.255.253}}] 172.16.255.254 on br0"},
		{"two subnets", oneMachine("ip: 172.16.3.3") + worker, listed,
			"[{192.168.5.0/24 192.168.5.1 {192.168.5.200 192.168.5.253}} {172.16.0.0/16 172.16.0.9 {172.16.0.1 172.16.255.254}}] 192.168.5.254 on br1"},
	} {
		o := options(t, testkit.Files{"groups/a.yaml": tt.cluster, "network.yaml": tt.network})
		if tt.network == "" {
			testkit.OK(t, os.Remove(filepath.Join(o.Dirs.Data, "network.yaml")))
		}
		p := planOf(t, o)
		var subnets []string
		for _, s := range p.Subnets {
			subnets = append(subnets, fmt.Sprintf("{%s %s %v}", s.CIDR, s.Server, s.Pool))
		}
		testkit.Equal(t, tt.name, fmt.Sprint(subnets, p.Desk, " on ", p.Machines[0].VM.Bridge), tt.want)

		staged := t.TempDir() + "/site"
		testkit.OK(t, p.stageSite(staged))
		s := site.Load(site.Dirs{Data: staged})
		testkit.Equal(t, tt.name+": errors in the copy", fmt.Sprint(s.Problems.Errors()), "[]")
		testkit.Equal(t, tt.name+": subnets in the copy", len(s.Subnets), len(p.Subnets))
	}
}

func TestTheCopyHoldsWhatTheClusterReads(t *testing.T) {
	o := options(t, testkit.Files{
		"groups/a.yaml":     oneMachine("") + "controller_snippets: [../common/motd.bu]\n",
		"groups/other.yaml": testkit.Lab,
		"common/motd.bu":    testkit.Butane + "storage: {files: [{path: /etc/motd, contents: {local: text/motd}}]}\n",
		"common/text/motd":  "hello",
		"common/unused":     "",
		"state/keys.json":   "",
	})
	for _, target := range []string{"a", "a.yaml", "groups/a.yaml", filepath.Join(o.Dirs.Data, "groups/a.yaml")} {
		o.Target = target
		staged := t.TempDir() + "/site"
		testkit.OK(t, planOf(t, o).stageSite(staged))
		testkit.Equal(t, target, filesIn(t, staged), "common/motd.bu common/text/motd groups/a.yaml network.yaml")
	}
	testkit.Equal(t, "the real state", filesIn(t, o.Dirs.State), "keys.json")
}

func TestWorkersWithNoControllerNeedOnlyClaim(t *testing.T) {
	p := planOf(t, options(t, testkit.Files{"groups/w.yaml": testkit.Workers(1), "groups/role.bu": testkit.Butane, "groups/a.yaml": oneMachine("")}))
	testkit.Equal(t, "the goals", fmt.Sprint(p.Machines[0].Goal, " ", p.Machines[1].Goal), "ready claimed")
}

func TestEveryBMCOfTheSiteIsBarred(t *testing.T) {
	o := options(t, testkit.Files{"groups/a.yaml": oneMachine(`bmc: "redfish://admin@192.0.2.10"`), "groups/b.yaml": testkit.Lab})
	o.Target = "b"
	testkit.Equal(t, "the BMCs", fmt.Sprint(planOf(t, o).BMCs), "[192.0.2.10]")
}

func TestKernelsGetTheSerialPort(t *testing.T) {
	const variables = `os_version = "44.20260707.3.1"
controllers = [{ name = "a", mac = "52:54:00:00:00:0a", domain = "a.example.com" }]
`
	module := func(more string) string {
		return "locals { args = [\"quiet\"] }\nmodule \"a\" {\nsource = \"./bare-metal/fedora-coreos/kubernetes\"\n" + variables + more + "\n}\n"
	}
	for _, tt := range []struct{ file, text, want string }{
		{"a.yaml", oneMachine(""), "[console=ttyS0]"},
		{"a.yaml", oneMachine("kernel_args: [own]") + "kernel_args: quiet", "[quiet console=ttyS0 own]"},
		{"a.yaml", oneMachine("") + "kernel_args:\n  - console=tty0", "[console=tty0 console=ttyS0]"},
		{"a.yaml", oneMachine("") + `kernel_args: ["console=ttyS1,115200n8"]`, "[console=ttyS0,115200n8 console=ttyS0]"},
		{"a.yaml", oneMachine("") + "kernel_args: [console=ttyS0, quiet]", "[console=ttyS0 quiet]"},
		{"a.yaml", oneMachine("arch: aarch64"), "[console=ttyAMA0]"},
		{"a.tf", module(""), "[console=ttyS0]"},
		{"a.tf", module("kernel_args = []"), "[console=ttyS0]"},
		{"a.tf", module("kernel_args = local.args"), "[quiet console=ttyS0]"},
		{"a.tfvars", variables + "kernel_args = [\n\"quiet\", # why\n]", "[quiet console=ttyS0]"},
		{"a.tfvars", variables, "[console=ttyS0]"},
	} {
		dirs := testkit.Site(t, testkit.Files{"groups/" + tt.file: tt.text})
		if err := addConsole(dirs, "groups/"+tt.file); err != nil {
			t.Errorf("%s: %v %v", tt.text, err, site.Load(dirs).Problems.Errors())
			continue
		}
		testkit.Equal(t, tt.text, fmt.Sprint(site.Load(dirs).Machines[0].KernelArgs), tt.want)
	}
}

func TestAConsoleThatWouldBreakTheClusterIsLeftOut(t *testing.T) {
	const file = testkit.Lab + "worker_snippets: [no.bu]\n"
	dirs := testkit.Site(t, testkit.Files{"groups/a.yaml": file, "groups/no.bu": testkit.Butane + "kernel_arguments: {should_not_exist: [console=ttyS0]}\n"})
	testkit.Contains(t, fmt.Sprint(addConsole(dirs, "groups/a.yaml")), "groups/a.yaml: the serial logs will lack")
	text, err := os.ReadFile(filepath.Join(dirs.Data, "groups/a.yaml"))
	testkit.OK(t, err)
	testkit.Equal(t, "the file", string(text), file)
}
