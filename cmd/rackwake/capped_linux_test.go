package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

const (
	KiB = 1 << 10
	MiB = 1 << 20
	// cpuSeconds is far above what any case takes, and far below work without an end.
	cpuSeconds = 30
)

// capped returns a command of the real binary, which the kernel ends if it takes more
// memory than so many MiB, or more than cpuSeconds. Go only reserves most of its address
// space, so the cap is on what is writable.
func capped(t *testing.T, memory int, dirs site.Dirs, args ...string) *exec.Cmd {
	t.Helper()
	binary := filepath.Join(Input(t, "RACKWAKE_TEST_BIN", "test-unit"), "rackwake")
	limits := []string{fmt.Sprint("--data=", memory*MiB), fmt.Sprint("--cpu=", cpuSeconds), "--core=0", binary}
	cmd := exec.CommandContext(t.Context(), "prlimit", append(limits, args...)...)
	// With many cores, each thread would count towards both caps.
	cmd.Env = append(os.Environ(), "RACKWAKE_DATA_PATH="+dirs.Data, "GOMAXPROCS=2")
	return cmd
}

// outcome runs a command, and returns its exit status and the start of what it wrote.
func outcome(t *testing.T, cmd *exec.Cmd) (int, string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	t.Logf("%s of CPU time", cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	return cmd.ProcessState.ExitCode(), string(out[:min(len(out), 2000)])
}

func TestTheMemoryCapIsReal(t *testing.T) {
	status, out := outcome(t, capped(t, 256, Site(t, cluster(Header+"workers: ["+strings.Repeat("a,", 3*MiB)+"]")), "check"))
	Equal(t, "the exit status", status, 2)
	Contains(t, out, "fatal error", "memory")
}
