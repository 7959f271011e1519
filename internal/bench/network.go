package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// workVariable names the folder to work in, and tells the program that it is in its namespaces.
	workVariable = "BENCH_WORK"
	// servers names the servers' namespace and their end of the cable.
	servers = "servers"
	// clients names the other end.
	clients    = "clients"
	clientsMAC = "02:00:00:00:00:02"
	serverIP   = "10.77.0.1"
	subnet     = "10.77.0.0/16"
	// machineRange holds every machine's address.
	machineRange = "10.77.128.0/17"
)

// isolate runs this program again, as the first process of new network, mount and PID
// namespaces. However that one ends, the kernel removes all that it started.
func isolate(dir string, args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp(dir, "rackwake-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), workVariable+"="+work), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err = cmd.Run(); errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("making namespaces: %w; run as root, as `make bench` does", err)
	}
	return err
}

// layCable joins this namespace, which is the clients', to a new one for the servers.
func layCable(machines int) error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside the benchmark's namespaces; unset it", workVariable)
	}
	// ip keeps a namespace's name in /run.
	if err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, "")); err != nil {
		return fmt.Errorf("mounting /proc and /run: %w", err)
	}
	far := []string{
		"link set lo up", "address add " + serverIP + "/16 dev " + servers, "link set " + servers + " up",
		// Linux's default, whatever the host has. BBR's pacing makes times on this cable erratic.
		"route add " + machineRange + " dev " + servers + " congctl cubic",
	}
	for i := range machines {
		// Permanent entries do not count against the host's limit, which is 1,024 by default.
		far = append(far, fmt.Sprintf("neighbour add %s lladdr %s dev %s nud permanent", machine(i).addr(), clientsMAC, servers))
	}
	err := ip(nil,
		"netns add "+servers,
		"link add "+clients+" address "+clientsMAC+" type veth peer name "+servers+" netns "+servers,
		"address add 10.77.0.2/16 dev "+clients, "link set lo up", "link set "+clients+" up",
		"route add local "+machineRange+" dev lo")
	if err != nil {
		return err
	}
	return ip([]string{"-netns", servers}, far...)
}

func ip(flags []string, commands ...string) error {
	cmd := exec.Command("ip", append(flags, "-batch", "-")...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}
