package lab

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newLab(t *testing.T) *Lab {
	t.Helper()
	if err := CheckHost(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI may not skip this: %v", err)
		}
		t.Skip(err)
	}
	l, err := New(t.Context(), "")
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls for what the kernel or the janitor does in its own time.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.After(10 * time.Second)
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestLabsSeeNeitherEachOtherNorTheHost(t *testing.T) {
	first, second := newLab(t), newLab(t)
	const address = ServerAddress + ":8080"
	var listener net.Listener
	must(t, first.net.do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	defer func() { must(t, listener.Close()) }()

	conn, err := first.DialContext(t.Context(), "tcp", address)
	must(t, err)
	must(t, conn.Close())
	if _, err := second.DialContext(t.Context(), "tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialling the first lab's address in the second: got %v, want a refusal", err)
	}

	routes, err := first.net.output(t.Context(), "ip", "-4", "route")
	must(t, err)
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
			must(t, err)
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
	must(t, l.startRouter(t.Context()))
	vm, err := l.Boot(t.Context(), VMConfig{Name: "node", MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Firmware: UEFI, Accelerator: TCG})
	must(t, err)
	fmt.Println(l.dir.path, l.processes[0].cmd.Process.Pid, vm.process.cmd.Process.Pid)
	_, err = io.Copy(io.Discard, os.Stdin)
	must(t, err)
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
			must(t, err)
			stdout, err := owner.StdoutPipe()
			must(t, err)
			must(t, owner.Start())
			defer func() { _ = owner.Wait() }() // It is meant to be killed.

			var dir string
			var dnsmasq, machine int
			_, err = fmt.Fscanln(bufio.NewReader(stdout), &dir, &dnsmasq, &machine)
			must(t, err)
			_, err = os.Stat(filepath.Join(dir, "node.vars"))
			must(t, err)
			dnsmasqEnded, machineEnded := watch(t, dnsmasq), watch(t, machine)

			must(t, end(owner, stdin))
			eventually(t, "dnsmasq to end", dnsmasqEnded)
			eventually(t, "QEMU to end", machineEnded)
			eventually(t, dir+" to go", func() bool {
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
	must(t, err)
	t.Cleanup(func() { must(t, unix.Close(fd)) })
	ended = func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n > 0
	}
	if ended() {
		t.Fatalf("process %d ended too soon", pid)
	}
	return ended
}
