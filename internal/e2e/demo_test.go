package e2e

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// demoCommand is what `make demo` runs. The test fails if it leaves a file behind.
func demoCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	in := requireInputs(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(in.bin, "demo"),
		"-rackwake", filepath.Join(in.bin, "rackwake"), "-site", "../..", "-guest", in.guest,
		"-logs", t.ArtifactDir(), "-timeout", testTimeout.String())
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stderr = t.Output()

	temp := t.TempDir()
	cmd.Env = append(os.Environ(), "TMPDIR="+temp)
	t.Cleanup(func() {
		left, err := os.ReadDir(temp)
		if err != nil || len(left) > 0 {
			t.Errorf("the demo left %v behind (%v)", left, err)
		}
	})
	return cmd
}

func TestDemo(t *testing.T) {
	cmd := demoCommand(t)
	var output strings.Builder
	cmd.Stdout = io.MultiWriter(&output, t.Output())
	OK(t, cmd.Run())

	for what, pattern := range map[string]string{
		"a BIOS machine":                    `power +BIOS`,
		"a UEFI machine":                    `power +UEFI`,
		"workers that wait for the token":   `(?s)(node[23] +claimed.*){2}node1 +power.*node1 +published(.*node[23] +delivered){2}`,
		"three ready machines as its close": `\n(node[123] .* ready .*\n){3}$`,
	} {
		if !regexp.MustCompile(pattern).MatchString(output.String()) {
			t.Errorf("the demo does not show %s (%s)", what, pattern)
		}
	}
}

func TestDemoInterrupted(t *testing.T) {
	cmd := demoCommand(t)
	stdout, err := cmd.StdoutPipe()
	OK(t, err)
	OK(t, cmd.Start())

	interrupted := false
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if !interrupted && strings.Contains(lines.Text(), " dhcp ") {
			OK(t, cmd.Process.Signal(os.Interrupt))
			interrupted = true
		}
	}
	err = cmd.Wait()
	if !interrupted {
		t.Fatalf("the demo ended (%v) before a machine asked for an address", err)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Errorf("the demo ended with %v, want exit status 1", err)
	}
}
