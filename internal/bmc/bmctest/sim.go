package bmctest

import (
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/testkit"
)

//go:embed chassis
var chassis string

// A Sim is the files of one ipmi_sim, whose machine starts out off.
type Sim struct {
	t   testing.TB
	dir string
	// HostPort is where it listens.
	HostPort string
}

// NewSim writes the files of an ipmi_sim on a port of loopback. Its user is an
// operator, not an administrator.
func NewSim(t testing.TB, port int) *Sim {
	t.Helper()
	_, err := exec.LookPath("ipmi_sim")
	testkit.Require(t, err)
	s := &Sim{t, t.TempDir(), fmt.Sprint("127.0.0.1:", port)}
	for name, text := range map[string]string{
		"chassis": chassis, "power": "0\n", "boot": "none\n", "log": "",
		"commands": "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 1 0x80 0 0\nmc_enable 0x20\n",
		"lan.conf": fmt.Sprintf(`name "sim"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "/bin/sh %s"
user 2 true %q %q operator 10
`, port, s.path("chassis"), User, Password),
	} {
		testkit.OK(t, os.WriteFile(s.path(name), []byte(text), 0o600))
	}
	return s
}

func (s *Sim) path(name string) string { return filepath.Join(s.dir, name) }

// Command is what runs it.
func (s *Sim) Command() []string {
	return []string{"ipmi_sim", "--nostdio", "--nopersist", "-c", s.path("lan.conf"), "-f", s.path("commands"), "-s", s.dir}
}

// Log lists what it has done to its machine, as in "boot=pxe power=1".
func (s *Sim) Log() string {
	text, err := os.ReadFile(s.path("log"))
	testkit.OK(s.t, err)
	return strings.Join(strings.Fields(string(text)), " ")
}

// StartSim runs an ipmi_sim on a free port until the test ends.
func StartSim(t testing.TB) *Sim {
	t.Helper()
	free, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.OK(t, err)
	s := NewSim(t, free.LocalAddr().(*net.UDPAddr).Port)
	testkit.OK(t, free.Close())
	cmd := exec.CommandContext(t.Context(), s.Command()[0], s.Command()[1:]...)
	cmd.Stderr = t.Output()
	testkit.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	s.Await(cmd.Process.Pid)
	return s
}

// Await waits until its port is bound in the network namespace of a process.
func (s *Sim) Await(pid int) {
	s.t.Helper()
	addr, err := net.ResolveUDPAddr("udp", s.HostPort)
	testkit.OK(s.t, err)
	testkit.Until(s.t, time.Minute, "ipmi_sim", func() bool {
		sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/udp", pid)) // empty if it has ended
		return strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000", addr.Port))
	})
}
