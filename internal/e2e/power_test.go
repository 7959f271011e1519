package e2e

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/bmc/bmctest"
	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// TestReprovisionWithPower has ipmi_sim switch a machine whose boot order lacks the
// network, so that only the one-time network boot can bring it to the installer.
func TestReprovisionWithPower(t *testing.T) {
	parallel(t, 1)
	ctx, c := serve(t, scenario{DHCP: lab.DHCPServer, Install: true})
	m := c.plugWithBMC(ctx, t, "node2")

	Contains(t, m.rackwake(ctx, t, "power status node2"), "node2: off")
	Contains(t, m.rackwake(ctx, t, "power on node2"), "node2: switched on")
	c.awaitLine(ctx, t, "node2", "No bootable device")
	Equal(t, "the last step", c.machine(ctx, t, "node2").Step, "")

	Contains(t, m.rackwake(ctx, t, "reprovision node2 --power --yes"), "wipes /dev/vda", "node2: power-cycled; netboots once (bios)")
	c.awaitLine(ctx, t, "node2", "Rackwake: booting node2")
	Contains(t, c.awaitLine(ctx, t, "node2", "Command line:"), "/ignition/installer")
	Equal(t, "reprovisions", c.countEvents(ctx, t, "node2")["reprovisioned"], 1)

	Contains(t, m.rackwake(ctx, t, "power off node2 --yes"), "node2: switched off")
	Equal(t, "what the BMC did", m.sim.Log(), "power=1 boot=pxe power=0 boot=pxe power=1 power=0")
}

// A managed machine has ipmi_sim for its BMC.
type managed struct {
	*cluster
	name string
	sim  *bmctest.Sim
	// host runs both ipmi_sim and the operator's commands.
	host *lab.Host
	// obeyed counts the entries of the BMC's log that the machine has acted on.
	obeyed int
}

func (c *cluster) plugWithBMC(ctx context.Context, t *testing.T, name string) *managed {
	t.Helper()
	m := &managed{cluster: c, name: name, sim: bmctest.NewSim(t, 623)}
	c.plug(ctx, t, lab.VMConfig{Name: name, Firmware: lab.BIOS, DiskMiB: 256, DiskFirst: true})

	var err error
	m.host, err = c.lab.AddHost(ctx, "10.77.0.10")
	OK(t, err)
	sim := exec.CommandContext(ctx, m.sim.Command()[0], m.sim.Command()[1:]...)
	_, err = m.host.Spawn("ipmi_sim", sim)
	OK(t, err)
	m.sim.Await(sim.Process.Pid)

	// Without quiet, the kernel speaks at once.
	c.edit(t, ", quiet]", "]", "{name: "+name+",", "{name: "+name+", bmc: ipmi://admin@127.0.0.1,", "controllers:", "bmc: {boot_mode: bios}\ncontrollers:")
	return m
}

// rackwake runs a command, while the machine does what its BMC says.
func (m *managed) rackwake(ctx context.Context, t *testing.T, line string) string {
	t.Helper()
	var output Buffer
	cmd := exec.CommandContext(ctx, requireInputs(t).rackwake, strings.Fields(line)...)
	cmd.Env = []string{"RACKWAKE_DATA_PATH=" + m.server.Dirs.Data, "RACKWAKE_STATE_PATH=" + m.server.Dirs.State, "RACKWAKE_BMC_PASSWORD=" + bmctest.Password}
	cmd.Stdout, cmd.Stderr = &output, &output
	ended := make(chan error, 1)
	go func() { ended <- m.host.Run(cmd) }()
	OK(t, m.lab.Until(ctx, line, func() (bool, error) {
		over := len(ended) > 0
		m.obey(t)
		return over, nil
	}))
	if err := <-ended; err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output.String())
	}
	return output.String()
}

func (m *managed) obey(t *testing.T) {
	t.Helper()
	for _, entry := range strings.Fields(m.sim.Log())[m.obeyed:] {
		switch m.obeyed++; entry {
		case "boot=pxe":
			m.vms[m.name].NetbootOnce()
		case "power=0":
			m.vms[m.name].CutPower()
		case "power=1":
			m.powerCycle(t, m.name, lab.SoundDisk)
		}
	}
}
