package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

// Accelerator is how QEMU runs a machine's CPU.
type Accelerator string

// KVM uses the host's CPU. TCG emulates one, and works anywhere.
const (
	KVM Accelerator = "kvm"
	TCG Accelerator = "tcg"
)

// kvmProbeTimeout is more than emulation needs, so KVM that misses it is no gain.
const kvmProbeTimeout = 10 * time.Second

// plainCPU is the quickest to emulate. The vector units of "max" nearly double the time of a boot.
const plainCPU = "qemu64"

var hardwareVirtualization = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)\b`)

// ChooseAccelerator returns KVM if the guest's kernel really runs on it.
// Otherwise it returns TCG, and the reason.
func ChooseAccelerator(ctx context.Context, guestDir string) (accel Accelerator, reason string) {
	// Some cloud hosts have a /dev/kvm with no hardware behind it, which opens
	// but runs only kernels made for it. This spares them the probe's timeout.
	if cpus, err := os.ReadFile("/proc/cpuinfo"); err == nil && !hardwareVirtualization.Match(cpus) {
		return TCG, "the CPU has neither vmx nor svm"
	}
	ctx, cancel := context.WithTimeout(ctx, kvmProbeTimeout)
	defer cancel()
	if err := KVM.Probe(ctx, guestDir); err != nil {
		return TCG, err.Error()
	}
	return KVM, ""
}

// Probe runs the guest's kernel with no root file system. A kernel that comes
// to miss one has been through all of its start-up.
func (a Accelerator) Probe(ctx context.Context, guestDir string) error {
	cmd := exec.CommandContext(ctx, qemu, append(a.qemuArgs(), "-m", "512", "-no-reboot",
		"-kernel", filepath.Join(guestDir, "kernel"), "-append", "console=ttyS0 quiet panic=-1")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.CombinedOutput()
	switch {
	case bytes.Contains(output, []byte("Unable to mount root fs")):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("a kernel did not start in time under %s", a)
	case err == nil:
		err = errors.New("the machine reset")
	}
	return fmt.Errorf("a kernel did not start under %s (%w): %s", a, err, lastLines(string(output), 1))
}

// qemuArgs describes a bare machine with its serial console on stdout.
func (a Accelerator) qemuArgs() []string {
	cpu := "host"
	if a == TCG {
		cpu = plainCPU
	}
	// A guest would spend time on each empty port of the board's own SATA controller.
	return append([]string{"-machine", "q35,sata=off", "-accel", string(a), "-cpu", cpu}, bareArgs...)
}

var bareArgs = []string{"-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio"}
