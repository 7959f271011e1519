package disttest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
	"github.com/rackwake/rackwake/internal/lab/labtest"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const (
	patience    = 2 * time.Minute
	hostAddress = "10.77.0.10"
	repository  = "../.."
)

// input returns a folder that make prepares.
func input(t *testing.T, variable string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		Require(t, errors.New("this needs root: run `make test-package` or `make test-dist`"))
	}
	return Input(t, variable, "test-dist")
}

// built returns the one file of the build that matches a pattern.
func built(t *testing.T, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(filepath.Join(input(t, "RACKWAKE_TEST_DIST"), pattern))
	OK(t, err)
	if len(matches) != 1 {
		t.Fatalf("want one %s, found %v", pattern, matches)
	}
	return matches[0]
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, exec.CommandContext(t.Context(), program, args...))
}

// network returns a lab, and a place on it with hostAddress on eth0.
func network(t *testing.T) (*lab.Lab, *lab.Host) {
	t.Helper()
	l := labtest.New(t)
	place, err := l.AddHost(t.Context(), hostAddress)
	OK(t, err)
	return l, place
}

// A host is a throwaway Debian whose PID 1 is systemd.
type host struct {
	t   *testing.T
	lab *lab.Lab
	pid string
}

// bootHost starts a host that has the build's files in /mnt.
func bootHost(t *testing.T) host {
	t.Helper()
	system, shared := filepath.Join(input(t, "RACKWAKE_TEST_HOST"), "root.tar"), input(t, "RACKWAKE_TEST_DIST")
	root, cgroup := t.TempDir(), newCgroup(t)
	l, place := network(t)
	_, err := place.Spawn("host", exec.Command("testdata/boot-host", system, root, cgroup, shared))
	OK(t, err)
	h := host{t: t, lab: l}
	OK(t, l.Until(t.Context(), "systemd", func() (bool, error) {
		members, _ := os.ReadFile(filepath.Join(cgroup, "init.scope", "cgroup.procs")) // systemd makes it
		for _, h.pid = range strings.Fields(string(members)) {
			if state, _ := h.try("systemctl is-active test.target"); state == "active" {
				return true, nil
			}
		}
		return false, nil
	}))
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := h.try("journalctl --lines 40")
			t.Log("\n" + journal)
		}
	})
	return h
}

// newCgroup makes one below the test's own, for a systemd to manage.
func newCgroup(t *testing.T) string {
	t.Helper()
	mount, _, _ := strings.Cut(run(t, "findmnt", "--noheadings", "--types", "cgroup2", "--output", "TARGET"), "\n")
	dir := filepath.Join(mount, run(t, "sed", "-n", "s/^0:://p", "/proc/self/cgroup"), "rackwake-test-"+rand.Text())
	Require(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() {
		Until(t, patience, "the end of the host's processes", func() bool {
			events, err := os.ReadFile(filepath.Join(dir, "cgroup.events"))
			OK(t, err)
			return bytes.Contains(events, []byte("populated 0"))
		})
		var groups []string
		err := filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
			if err == nil && e.IsDir() {
				groups = append(groups, path)
			}
			return err
		})
		for _, group := range slices.Backward(groups) {
			err = errors.Join(err, os.Remove(group))
		}
		OK(t, err)
	})
	return dir
}

func (h host) command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--all", "--target", h.pid, "--root", "--wd", "/bin/bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	return cmd
}

func (h host) try(script string) (string, error) {
	out, err := h.command(script).CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// sh runs a script as the host's root, and returns all that it wrote.
func (h host) sh(script string) string {
	h.t.Helper()
	return output(h.t, h.command(script))
}

// refuses runs a script that has to fail.
func (h host) refuses(script string) string {
	h.t.Helper()
	out, err := h.try(script)
	if err == nil {
		h.t.Fatalf("%s succeeded:\n%s", script, out)
	}
	return out
}

func (h host) unit(property string) string {
	h.t.Helper()
	return h.sh("systemctl show rackwake --value --property " + property)
}

// path returns the name by which the test reaches one of the host's files.
func (h host) path(name string) string {
	return filepath.Join("/proc", h.pid, "root", name)
}
