package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const (
	osVersion = "44.20260707.3.1"
	// testTimeout is several times what an emulated cluster needs on two cores.
	testTimeout = 20 * time.Minute
)

// inputs is what `make test` prepares, so that no test has to download anything.
type inputs struct {
	bin     string // holds rackwake
	guest   string
	loaders string // Debian 13's iPXE, shim and GRUB
	arm64   string // the stand-in for that architecture
}

// requireInputs skips the test on a host that cannot run it, except in CI.
func requireInputs(t *testing.T) inputs {
	t.Helper()
	problem := lab.CheckHost()
	folder := func(variable string) string {
		path := os.Getenv(variable)
		if _, err := os.Stat(path); err != nil {
			problem = errors.Join(problem, fmt.Errorf("%s names no folder: run `make test-vm`, which sets it", variable))
		}
		return path
	}
	in := inputs{bin: folder("RACKWAKE_TEST_BIN"), guest: folder("RACKWAKE_TEST_GUEST"), loaders: folder("RACKWAKE_TEST_LOADERS"), arm64: folder("RACKWAKE_TEST_ARM64")}
	Require(t, problem)
	return in
}

// scenario is one way to serve testdata/cluster.yaml.tmpl.
type scenario struct {
	DHCP         lab.DHCPMode
	NewIPXE      bool   // serve Debian 13's loaders in place of the host's
	FixedIP      string // node2's
	ExtraSnippet string // node3's
	Keys         string // more of node3's entry
	Install      bool   // serve testdata/install.yaml.tmpl instead
	// Wire adds to the network before the server starts.
	Wire func(context.Context, *lab.Lab) error
}

// OSVersion is for the template.
func (scenario) OSVersion() string { return osVersion }

// cluster is a server with that site, and the machines booted from it so far.
type cluster struct {
	lab    *lab.Lab
	server *lab.Server
	accel  lab.Accelerator
	vms    map[string]*lab.VM
	past   map[string]int // how much of each console awaitLine leaves out
}

func serve(t *testing.T, s scenario) (context.Context, *cluster) {
	t.Helper()
	in := requireInputs(t)
	timeout := testTimeout
	if s.Install {
		timeout *= 2 // It boots each machine eight times.
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)

	l, err := lab.New(ctx, t.ArtifactDir())
	OK(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.LogTails(40))
		}
		OK(t, l.Close())
	})

	config := lab.ServerConfig{
		Binary: filepath.Join(in.bin, "rackwake"), Site: writeSite(t, s),
		Guest: in.guest, OSVersion: osVersion, DHCP: s.DHCP,
	}
	if s.NewIPXE {
		config.Loaders = in.loaders
	}
	if strings.Contains(s.Keys, "aarch64") {
		config.Assets = t.TempDir()
		OK(t, os.CopyFS(filepath.Join(config.Assets, "fedora-coreos", osVersion, "aarch64"), os.DirFS(in.arm64)))
	}
	if s.Wire != nil {
		OK(t, s.Wire(ctx, l))
	}
	server, err := l.Serve(ctx, config)
	OK(t, err)
	accel, reason := lab.ChooseAccelerator(ctx, in.guest)
	t.Log("accelerator:", accel, reason)
	return ctx, &cluster{lab: l, server: server, accel: accel, vms: map[string]*lab.VM{}, past: map[string]int{}}
}

func writeSite(t *testing.T, s scenario) string {
	t.Helper()
	site := t.TempDir()
	OK(t, os.CopyFS(filepath.Join(site, "groups", "snippets"), os.DirFS("testdata/snippets")))
	file := "testdata/cluster.yaml.tmpl"
	if s.Install {
		file = "testdata/install.yaml.tmpl"
	}
	source, err := template.ParseFiles(file)
	OK(t, err)
	var text strings.Builder
	OK(t, source.Execute(&text, s))
	OK(t, os.WriteFile(filepath.Join(site, "groups", "venus.yaml"), []byte(text.String()), 0o600))
	return site
}

func (c *cluster) machine(ctx context.Context, t *testing.T, name string) lab.Machine {
	t.Helper()
	machines, err := c.server.Status(ctx)
	OK(t, err)
	for _, m := range machines {
		if m.Name == name {
			return m
		}
	}
	t.Fatalf("status has no %s: %+v", name, machines)
	return lab.Machine{}
}

func (c *cluster) boot(ctx context.Context, t *testing.T, name string, firmware lab.Firmware, changes ...func(*lab.VMConfig)) {
	t.Helper()
	config, err := c.machine(ctx, t, name).VM(firmware, c.accel)
	OK(t, err)
	for _, change := range changes {
		change(&config)
	}
	c.vms[name], err = c.lab.Boot(ctx, config)
	OK(t, err)
}

// awaitLine waits for a whole line on a machine's console that holds marker, and
// returns what follows the marker.
func (c *cluster) awaitLine(ctx context.Context, t *testing.T, name, marker string) (rest string) {
	t.Helper()
	OK(t, c.lab.Until(ctx, fmt.Sprintf("%q from %s", marker, name), func() (whole bool, err error) {
		console, err := c.vms[name].Console()
		_, after, _ := strings.Cut(console[min(c.past[name], len(console)):], marker)
		rest, _, whole = strings.Cut(after, "\n")
		return whole, err
	}))
	return strings.TrimSpace(rest)
}

// countEvents counts a machine's events by kind.
func (c *cluster) countEvents(ctx context.Context, t *testing.T, name string) map[string]int {
	t.Helper()
	events, err := c.server.Events(ctx)
	OK(t, err)
	counts := map[string]int{}
	for _, e := range events {
		if e.Machine == name {
			counts[e.Kind]++
		}
	}
	return counts
}
