package cli_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rackwake/rackwake/internal/cli"
	"github.com/rackwake/rackwake/internal/doctor"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const (
	x86Images = "assets/fedora-coreos/44.20260707.3.1/x86_64/"
	armImages = "assets/fedora-coreos/44.20260707.3.1/aarch64/"
	labPool   = "subnets:\n  - {cidr: 10.77.0.0/24, range: 10.77.0.100-10.77.0.110}\n"

	// noWait is for a run that does not care about other servers, and shortWait for one
	// beside a dnsmasq that does not ping.
	noWait    = " --wait 1ms"
	shortWait = " --wait 1500ms"
)

// efiProgram returns the start of one for a PE machine type, padded to several TFTP blocks.
func efiProgram(machine uint16) string {
	file := make([]byte, 2048)
	copy(file, "MZ")
	file[0x3c] = 0x80
	copy(file[0x80:], "PE\x00\x00")
	binary.LittleEndian.PutUint16(file[0x84:], machine)
	return string(file)
}

var x86Program, armProgram = efiProgram(0x8664), efiProgram(0xaa64)

// soundSite returns a site in which nothing is wrong, whatever the host has, with changes.
func soundSite(changes Files) Files {
	files := Files{
		"groups/lab.yaml": Lab + "ssh_authorized_key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIG5vdCBhIHJlYWwga2V5LCBvbmx5IGZvciBhIHRlc3Qu\n", "network.yaml": labPool,
		"assets/loaders/undionly.kpxe": "bios", "assets/loaders/snponly.efi": x86Program, "assets/loaders/snponly-arm64.efi": armProgram,
		"assets/loaders/shimx64.efi": x86Program, "assets/loaders/grubx64.efi": x86Program,
		x86Images + "kernel": x86Program, x86Images + "initramfs.img": "initramfs", x86Images + "rootfs.img": "rootfs",
		armImages + "kernel": armProgram, armImages + "initramfs.img": "initramfs", armImages + "rootfs.img": "rootfs",
	}
	maps.Copy(files, changes)
	return files
}

// withKeys returns Lab with more keys for some machines, given as name and keys.
func withKeys(pairs ...string) string {
	file := Lab
	for pair := range slices.Chunk(pairs, 2) {
		file = strings.Replace(file, "{name: "+pair[0], "{"+pair[1]+", name: "+pair[0], 1)
	}
	return file
}

// A diagnosis is a report as lines of `verdict check: message`.
type diagnosis struct {
	t     *testing.T
	lines []string
}

// call is run without a process of its own, which under the race detector costs more than
// the command. It may be used from any goroutine.
func (o operator) call(want int, line string) string {
	o.t.Helper()
	var out bytes.Buffer
	args := append([]string{"rackwake", "--data-path", o.dirs.Data, "--state-path", o.dirs.State}, strings.Fields(line)...)
	if got := cli.Main(args, nil, &out, &out); got != want {
		o.t.Errorf("%s: status %d, want %d\n%s", line, got, want, &out)
	}
	return out.String()
}

func (o operator) doctor(want int, flags string) diagnosis {
	o.t.Helper()
	return diagnose(o.t, o.call(want, "doctor --json "+flags))
}

func diagnose(t *testing.T, output string) diagnosis {
	t.Helper()
	var report doctor.Report
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		t.Errorf("%v in:\n%s", err, output)
	}
	d := diagnosis{t: t}
	for _, f := range report {
		d.lines = append(d.lines, fmt.Sprintf("%s %s: %s", f.Verdict, f.Check, f.Message))
	}
	return d
}

func (d diagnosis) expect(want bool, patterns []string) diagnosis {
	d.t.Helper()
	for _, pattern := range patterns {
		if slices.ContainsFunc(d.lines, regexp.MustCompile("^"+pattern).MatchString) != want {
			d.t.Errorf("a line that starts with %q: want %t, in:\n%s", pattern, want, strings.Join(d.lines, "\n"))
		}
	}
	return d
}

func (d diagnosis) has(patterns ...string) diagnosis {
	d.t.Helper()
	return d.expect(true, patterns)
}

func (d diagnosis) lacks(patterns ...string) {
	d.t.Helper()
	d.expect(false, patterns)
}

// A cable has this host at 10.77.0.1 on the interface server, and a neighbour at 10.77.0.2
// with node2's MAC.
type cable struct {
	t *testing.T
	// enter is the start of a command line that runs on the neighbour.
	enter string
}

// onCables runs each case in a namespace of its own. They mostly wait, so several run at once.
func onCables(t *testing.T, cases map[string]func(*testing.T, cable)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	for name, run := range cases {
		group.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) {
				if InNamespace(t, "52:54:00:00:00:02") {
					run(t, plugIn(t))
				}
			})
		})
	}
	group.Wait()
}

func plugIn(t *testing.T) cable {
	t.Helper()
	needs(t, "nsenter", "dnsmasq", "busybox")
	holder := exec.CommandContext(t.Context(), "tail", "-f", "/dev/null")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	start(t, holder)
	c := cable{t, fmt.Sprintf("nsenter -n -t %d ", holder.Process.Pid)}
	c.do(fmt.Sprintf("ip link set client netns %d", holder.Process.Pid), c.enter+"ip address add 10.77.0.2/24 dev client", c.enter+"ip link set client up")
	c.awaitCarrier(true)
	return c
}

func (c cable) awaitCarrier(want bool) {
	c.t.Helper()
	Until(c.t, patience, "the carrier", func() bool {
		iface, err := net.InterfaceByName("server")
		return err == nil && iface.Flags&net.FlagRunning != 0 == want
	})
}

func (c cable) start(line string, more ...string) *process {
	c.t.Helper()
	words := append(strings.Fields(line), more...)
	return start(c.t, exec.CommandContext(c.t.Context(), words[0], words[1:]...))
}

func (c cable) do(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.start(line).ends(0)
	}
}

const (
	bareDnsmasq = "dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro "
	leasing     = "--no-ping --dhcp-range=10.77.0.150,10.77.0.199 "
)

// dnsmasq starts one on the neighbour.
func (c cable) dnsmasq(options string) *process {
	c.t.Helper()
	p := c.start(c.enter + bareDnsmasq + options)
	p.says("dnsmasq-dhcp: DHCP, ")
	return p
}
