package lab

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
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

// VMConfig describes a diskless machine with one NIC.
type VMConfig struct {
	Name        string
	MAC         net.HardwareAddr
	Firmware    Firmware
	Accelerator Accelerator
	MemoryMiB   int // 1024 if zero
}

// VM is a running machine.
type VM struct {
	process *process
}

// Boot plugs a machine into the bridge and powers it on.
func (l *Lab) Boot(ctx context.Context, config VMConfig) (*VM, error) {
	tap := fmt.Sprintf("tap%d", len(l.vms))
	if err := l.net.ip(ctx, "tuntap add "+tap+" mode tap", "link set "+tap+" master "+bridge+" up"); err != nil {
		return nil, err
	}
	args := append(config.Accelerator.qemuArgs(),
		"-name", config.Name, "-m", strconv.Itoa(cmp.Or(config.MemoryMiB, 1024)),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname="+tap,
		// Recent OVMF will not start its network stack without a source of randomness.
		"-device", "virtio-rng-pci")
	nic := "virtio-net-pci,netdev=net,bootindex=1,mac=" + config.MAC.String()

	switch config.Firmware {
	case BIOS:
		// Without graphics SeaBIOS, and iPXE through it, use the serial console.
		args = append(args, "-machine", "graphics=off", "-device", nic)
	case UEFI:
		flash, err := l.flashArgs(config.Name)
		if err != nil {
			return nil, err
		}
		args = append(append(args, flash...), "-device", nic+",romfile=")
	default:
		return nil, fmt.Errorf("%s: unknown firmware %q: use %s or %s", config.Name, config.Firmware, BIOS, UEFI)
	}

	p, err := l.spawn(l.net, config.Name, exec.Command(qemu, args...))
	if err != nil {
		return nil, err
	}
	vm := &VM{process: p}
	l.vms = append(l.vms, vm)
	return vm, nil
}

// flashArgs gives a machine OVMF and a variable store of its own.
func (l *Lab) flashArgs(name string) ([]string, error) {
	code, blank, err := findOVMF()
	if err != nil {
		return nil, err
	}
	vars := filepath.Join(l.dir.path, name+".vars")
	if err := copyFile(blank, vars); err != nil {
		return nil, err
	}
	return []string{
		"-drive", "if=pflash,format=raw,readonly=on,file=" + code,
		"-drive", "if=pflash,format=raw,file=" + strings.ReplaceAll(vars, ",", ",,"),
	}, nil
}

// Console returns what the machine has written to its serial port so far.
func (vm *VM) Console() (string, error) {
	return readLog(vm.process.logPath)
}

// bootFailure matches the stand-in guest's last words, and the kernel's.
var bootFailure = regexp.MustCompile(`(stand-in: boot failed|Kernel panic).*\n`)

func (vm *VM) fault() error {
	console, err := vm.Console()
	if err != nil {
		return err
	}
	if line := bootFailure.FindString(console); line != "" {
		return fmt.Errorf("%s: %s", vm.process.name, strings.TrimSpace(line))
	}
	return nil
}
