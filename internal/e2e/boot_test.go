package e2e

import (
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/lab"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// unlisted is in no cluster file.
var unlisted = mac.Addr{0x52, 0x54, 0, 0, 0x99, 0x99}

// TestJoin, TestDemo and TestInstallOnce cover the other three pairs of DHCP mode and iPXE.
func TestNewIPXEBesideAnotherDHCPServer(t *testing.T) {
	parallel(t, 1)
	ctx, c := serve(t, scenario{DHCP: lab.DHCPProxy, NewIPXE: true})
	c.boot(ctx, t, "node3", lab.UEFI)
	if result := c.awaitLine(ctx, t, "node3", "autoexec.ipxe..."); !strings.HasSuffix(result, "ok") {
		t.Errorf("iPXE's request for autoexec.ipxe ended in %q, want ok", result)
	}
	c.awaitLine(ctx, t, "node3", "Linux version")
}

// The other tests would prove little on a guest that shrugged off a bad config.
func TestIgnitionFailureStopsTheBoot(t *testing.T) {
	parallel(t, 1)
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, ExtraSnippet: "snippets/missing-source.bu"})
	c.boot(ctx, t, "node3", lab.BIOS)

	err := c.server.AwaitState(ctx, ledger.Claimed, "node3")
	if err == nil || !strings.Contains(err.Error(), "Ignition's files stage failed") {
		t.Fatalf("got %v, want the boot to fail in Ignition's files stage", err)
	}
	if m := c.machine(ctx, t, "node3"); m.State != ledger.Armed || m.Step != "ignition" {
		t.Errorf("node3 is %s at the step %s, want armed at ignition", m.State, m.Step)
	}
}

func TestBrokenConfigShowsOnTheConsoleUntilItIsMended(t *testing.T) {
	parallel(t, 1)
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, ExtraSnippet: "snippets/later.bu"})
	c.boot(ctx, t, "node3", lab.BIOS)
	if reason := c.awaitLine(ctx, t, "node3", "Rackwake cannot start this machine:"); !strings.HasPrefix(reason, "groups/venus.yaml:") {
		t.Errorf("the console gives the reason %q, want the file and its line", reason)
	}
	Write(t, c.server.Dirs, Files{"groups/snippets/later.bu": Butane})
	c.awaitLine(ctx, t, "node3", "Linux version")
}

func TestAMatchboxGroupBootsOnceItsProfileIsThere(t *testing.T) {
	parallel(t, 1)
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer})
	const folder = "/assets/fedora-coreos/" + osVersion + "/x86_64/"
	nic := unlisted.String()
	Write(t, c.server.Dirs, Files{"groups/one.json": `{"profile": "p", "selector": {"mac": "` + nic + `", "arch": "i386"}}`})
	c.countEvents(ctx, t, nic) // a command has the server look at its files
	c.start(ctx, t, lab.VMConfig{Name: "guest", MAC: unlisted, Firmware: lab.BIOS})

	Contains(t, c.awaitLine(ctx, t, "guest", "Rackwake cannot start this machine:"), "groups/one.json:1:")
	Write(t, c.server.Dirs, Files{"profiles/p.json": `{"boot": {"kernel": "` + folder + `kernel", "initrd": ["--name main ` + folder + `initramfs.img"],
		"args": ["initrd=main", "console=ttyS0", "nic=${mac:hexhyp}"]}}`})
	Contains(t, c.awaitLine(ctx, t, "guest", "Command line:"), "nic=52-54-00-00-99-99")
	Equal(t, "its script is in the timeline", c.countEvents(ctx, t, nic)["script"] > 0, true)
}

func TestAcceleratorProbe(t *testing.T) {
	parallel(t, 1)
	in := requireInputs(t)
	if err := lab.TCG.Probe(t.Context(), in.guest); err != nil {
		t.Errorf("emulation always works, yet: %v", err)
	}
	if err := lab.Accelerator("none-such").Probe(t.Context(), in.guest); err == nil {
		t.Error("an accelerator that QEMU does not have passed the probe")
	}
}
