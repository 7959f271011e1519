package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// The machine cannot reach the server's first address, so every URL has to be its own interface's.
func TestASecondInterface(t *testing.T) {
	t.Parallel()
	var second *lab.Segment
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, NewIPXE: true, Wire: func(ctx context.Context, l *lab.Lab) (err error) {
		second, err = l.AddSegment(ctx)
		return err
	}})
	c.boot(ctx, t, "node3", lab.UEFI, func(vm *lab.VMConfig) { vm.Segment = second })
	OK(t, c.server.AwaitState(ctx, lab.Claimed, "node3"))
	Equal(t, "its address", c.machine(ctx, t, "node3").IP, second.Net+"100")
}

func TestThroughARelayAndANarrowPath(t *testing.T) {
	t.Parallel()
	for _, mode := range []lab.DHCPMode{lab.DHCPServer, lab.DHCPProxy} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			var far *lab.Segment
			ctx, c := serve(t, scenario{DHCP: mode, NewIPXE: true, Wire: func(ctx context.Context, l *lab.Lab) (err error) {
				far, err = l.AddRelayedSegment(ctx, 1420)
				return err
			}})
			c.boot(ctx, t, "node3", lab.UEFI, func(vm *lab.VMConfig) { vm.Segment = far })
			c.awaitEvent(ctx, t, "rootfs")
			Equal(t, "the loader", c.awaitEvent(ctx, t, "loader"), "snponly.efi")
			Contains(t, c.machine(ctx, t, "node3").IP, far.Net)
		})
	}
}

func TestABootCompletesWithPacketLoss(t *testing.T) {
	t.Parallel()
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, NewIPXE: true})
	lost, err := c.lab.DropPackets(ctx, 5)
	OK(t, err)
	c.boot(ctx, t, "node3", lab.UEFI)
	OK(t, c.server.AwaitState(ctx, lab.Claimed, "node3"))
	n, err := lost()
	OK(t, err)
	t.Logf("%d frames were lost", n)
	Equal(t, "frames were lost", n > 50, true)
}

func TestAnUnknownMachineBootsOnceItsEntryIsPasted(t *testing.T) {
	t.Parallel()
	var far *lab.Segment
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, Wire: func(ctx context.Context, l *lab.Lab) (err error) {
		far, err = l.AddRelayedSegment(ctx, 1500)
		return err
	}})
	config, err := lab.Machine{Name: "new", MAC: "52:54:00:00:99:99"}.VM(lab.BIOS, c.accel)
	OK(t, err)
	config.Segment = far
	c.vms["new"], err = c.lab.Boot(ctx, config)
	OK(t, err)

	var unknown []struct{ MAC, Arch, Firmware, Relay, Entry string }
	OK(t, c.lab.Until(ctx, "an unknown machine", func() (bool, error) {
		output, err := c.server.Run(ctx, "status", "--unknown", "--json")
		if err == nil {
			err = json.Unmarshal(output, &unknown)
		}
		return len(unknown) > 0, err
	}))
	seen := unknown[0]
	Equal(t, "what was seen", strings.Join([]string{seen.MAC, seen.Arch, seen.Firmware, seen.Relay}, " "), "52:54:00:00:99:99 x86_64 BIOS "+far.Net+"1")

	file := filepath.Join(c.server.SiteDir, "groups", "venus.yaml")
	text, err := os.ReadFile(file)
	OK(t, err)
	OK(t, os.WriteFile(file, []byte(strings.Replace(string(text), "workers:\n", "workers:\n  "+seen.Entry+"\n", 1)), 0o600))
	c.machine(ctx, t, "node-525400009999")
	c.powerCycle(t, "new", lab.SoundDisk)
	c.awaitLine(ctx, t, "new", "Rackwake: booting node-525400009999")
}
