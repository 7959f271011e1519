package lab

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/testkit"
)

// patience is how long the kernel or the janitor may take.
const patience = 10 * time.Second

func newLab(t *testing.T) *Lab {
	t.Helper()
	testkit.Require(t, CheckHost())
	l, err := New(t.Context(), "")
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, l.Close()) })
	return l
}

func TestLabsSeeNeitherEachOtherNorTheHost(t *testing.T) {
	first, second := newLab(t), newLab(t)
	const address, subnet = ServerAddress + ":8080", "10.77.0.0/24"
	listener, err := first.Listen(address)
	testkit.OK(t, err)
	defer func() { testkit.OK(t, listener.Close()) }()

	conn, err := first.DialContext(t.Context(), "tcp", address)
	testkit.OK(t, err)
	testkit.OK(t, conn.Close())
	if _, err := second.DialContext(t.Context(), "tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialling the first lab's address in the second: got %v, want a refusal", err)
	}

	routes, err := first.net.output(t.Context(), "ip", "-4", "route")
	testkit.OK(t, err)
	if got := strings.TrimSpace(string(routes)); !strings.HasPrefix(got, subnet) || strings.Contains(got, "\n") {
		t.Errorf("the lab's routes are %q, want only %s", got, subnet)
	}
}

func TestWaitingEndsOnAFault(t *testing.T) {
	tests := []struct{ name, script, want string }{
		{"a process dies", "echo out of luck; exit 3", "node ended early (exit status 3): out of luck"},
		{"a boot fails", `printf '\033[0mstand-in: boot failed: no disk\r\n'; exec sleep 60`, "node: stand-in: boot failed: no disk"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			l := newLab(t)
			p, err := l.spawn(l.net, "node", exec.Command("sh", "-c", tt.script))
			testkit.OK(t, err)
			l.vms = append(l.vms, &VM{process: p})

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			err = l.Until(ctx, "ever", func() (bool, error) { return false, nil })
			if err == nil || !strings.HasSuffix(err.Error(), tt.want) {
				t.Errorf("got %v, want an error that ends in %q", err, tt.want)
			}
		})
	}
}

// ownerVariable marks the child process of TestNothingOutlastsALab.
const ownerVariable = "LAB_TEST_OWNER"

// ownLab is that child. It names what its lab holds, and closes the lab at the
// end of stdin.
func ownLab(t *testing.T, l *Lab) {
	t.Helper()
	testkit.OK(t, l.StartRouter(t.Context()))
	vm, err := l.Boot(t.Context(), VMConfig{Name: "node", MAC: mac.Addr{2, 0, 0, 0, 0, 1}, Firmware: UEFI, Accelerator: TCG})
	testkit.OK(t, err)
	fmt.Println(l.dir.path, l.processes[0].cmd.Process.Pid, vm.process.cmd.Process.Pid)
	_, err = io.Copy(io.Discard, os.Stdin)
	testkit.OK(t, err)
}

func TestNothingOutlastsALab(t *testing.T) {
	if l := newLab(t); os.Getenv(ownerVariable) != "" {
		ownLab(t, l)
		return
	}
	endings := map[string]func(owner *exec.Cmd, stdin io.Closer) error{
		"Close":   func(_ *exec.Cmd, stdin io.Closer) error { return stdin.Close() },
		"SIGKILL": func(owner *exec.Cmd, _ io.Closer) error { return syscall.Kill(-owner.Process.Pid, syscall.SIGKILL) },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestNothingOutlastsALab$")
			owner.Env = append(os.Environ(), ownerVariable+"=1")
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdin, err := owner.StdinPipe()
			testkit.OK(t, err)
			stdout, err := owner.StdoutPipe()
			testkit.OK(t, err)
			testkit.OK(t, owner.Start())
			defer func() { _ = owner.Wait() }() // It is meant to be killed.

			var dir string
			var dnsmasq, machine int
			_, err = fmt.Fscanln(bufio.NewReader(stdout), &dir, &dnsmasq, &machine)
			testkit.OK(t, err)
			_, err = os.Stat(filepath.Join(dir, "node.vars"))
			testkit.OK(t, err)
			dnsmasqEnded, machineEnded := watch(t, dnsmasq), watch(t, machine)

			testkit.OK(t, end(owner, stdin))
			testkit.Until(t, patience, "dnsmasq to end", dnsmasqEnded)
			testkit.Until(t, patience, "QEMU to end", machineEnded)
			testkit.Until(t, patience, dir+" to go", func() bool {
				_, err := os.Stat(dir)
				return errors.Is(err, fs.ErrNotExist)
			})
		})
	}
}

// watch returns a function that says whether a running process has ended. A
// pidfd, unlike a signal, is not fooled by a zombie or by a reused id.
func watch(t *testing.T, pid int) (ended func() bool) {
	t.Helper()
	fd, err := unix.PidfdOpen(pid, 0)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, unix.Close(fd)) })
	ended = func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n > 0
	}
	if ended() {
		t.Fatalf("process %d ended too soon", pid)
	}
	return ended
}
