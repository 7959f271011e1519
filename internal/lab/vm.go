package lab

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Firmware is what a machine netboots with.
type Firmware string

const (
	// BIOS is SeaBIOS with QEMU's iPXE option ROM.
	BIOS Firmware = "BIOS"
	// UEFI is OVMF with no option ROM: its own PXE client has to load iPXE.
	UEFI Firmware = "UEFI"
)

// VMConfig describes a machine with one NIC, which is first in its boot order.
type VMConfig struct {
	Name        string
	MAC         net.HardwareAddr
	Firmware    Firmware
	Accelerator Accelerator
	CPUs        int // 1 if zero
	MemoryMiB   int // 1024 if zero
	DiskMiB     int // the size of its blank /dev/vda; zero for none
}

// VM is a machine on the bridge. Its disk, its UEFI variables and its console's
// log outlast a power cut.
type VM struct {
	lab     *Lab
	name    string
	args    []string // QEMU's, but for the disk
	disk    *disk    // nil if it has none
	process *process
}

// Boot plugs a machine into the bridge and powers it on.
func (l *Lab) Boot(ctx context.Context, config VMConfig) (*VM, error) {
	vm, err := l.Plug(ctx, config)
	if err != nil {
		return nil, err
	}
	return vm, vm.PowerOn(SoundDisk)
}

// Plug adds a machine that is off.
func (l *Lab) Plug(ctx context.Context, config VMConfig) (*VM, error) {
	tap := fmt.Sprintf("tap%d", len(l.vms))
	if err := l.net.ip(ctx, "tuntap add "+tap+" mode tap", "link set "+tap+" master "+bridge+" up"); err != nil {
		return nil, err
	}
	args := append(config.Accelerator.qemuArgs(),
		"-name", config.Name, "-m", strconv.Itoa(cmp.Or(config.MemoryMiB, 1024)), "-smp", strconv.Itoa(cmp.Or(config.CPUs, 1)),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+tap,
		// Recent OVMF will not start its network stack without a source of randomness.
		"-device", "virtio-rng-pci")
	nic := fmt.Sprintf("virtio-net-pci,netdev=net,addr=%d,mac=%s", nicSlot, config.MAC)

	switch config.Firmware {
	case BIOS:
		// Without graphics SeaBIOS, and iPXE through it, use the serial console.
		args = append(args, "-machine", "graphics=off", "-device", nic+",bootindex=1")
	case UEFI:
		flash, err := l.flashArgs(config)
		if err != nil {
			return nil, err
		}
		args = append(append(args, flash...), "-device", nic+",romfile=")
	default:
		return nil, fmt.Errorf("%s: unknown firmware %q: use %s or %s", config.Name, config.Firmware, BIOS, UEFI)
	}

	vm := &VM{lab: l, name: config.Name, args: args}
	if config.DiskMiB > 0 {
		var err error
		if vm.disk, err = newDisk(filepath.Join(l.dir.path, config.Name), config.DiskMiB); err != nil {
			return nil, err
		}
	}
	l.vms = append(l.vms, vm)
	return vm, nil
}

// PowerOn starts a machine that is off. The fault lasts until the next power cut.
func (vm *VM) PowerOn(fault DiskFault) error {
	args := vm.args
	if vm.disk != nil {
		args = slices.Concat(args, vm.disk.qemuArgs(fault))
	}
	p, err := vm.lab.spawn(vm.lab.net, vm.name, exec.Command(qemu, args...))
	if err == nil {
		vm.process = p
	}
	return err
}

// CutPower stops a machine at once. What it has not sent to its disk is lost.
func (vm *VM) CutPower() {
	if vm.process != nil {
		vm.process.kill()
	}
}

// flashArgs gives a machine OVMF and a variable store of its own.
func (l *Lab) flashArgs(config VMConfig) ([]string, error) {
	code, blank, err := findOVMF()
	if err != nil {
		return nil, err
	}
	store, err := os.ReadFile(blank)
	if err != nil {
		return nil, err
	}
	if err := putPXEFirst(store, config.MAC); err != nil {
		return nil, err
	}
	vars := filepath.Join(l.dir.path, config.Name+".vars")
	if err := os.WriteFile(vars, store, 0o600); err != nil {
		return nil, err
	}
	return []string{
		"-drive", "if=pflash,format=raw,readonly=on,file=" + code,
		"-drive", "if=pflash,format=raw,file=" + qemuValue(vars),
	}, nil
}

// qemuValue keeps a comma from ending an option's value.
func qemuValue(s string) string { return strings.ReplaceAll(s, ",", ",,") }

// Console returns what the machine has written to its serial port so far.
func (vm *VM) Console() (string, error) {
	if vm.process == nil {
		return "", nil
	}
	return vm.process.readLog()
}

// fault looks for the stand-in guest's last words, and the kernel's.
func (vm *VM) fault() error {
	console, err := vm.Console()
	if err != nil {
		return err
	}
	for _, words := range []string{"stand-in: boot failed", "Kernel panic"} {
		_, after, _ := strings.Cut(console, words)
		if rest, _, whole := strings.Cut(after, "\n"); whole {
			return fmt.Errorf("%s: %s", vm.process.name, strings.TrimSpace(words+rest))
		}
	}
	return nil
}
