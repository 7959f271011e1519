package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// VMConfig describes a machine with one NIC in use.
type VMConfig struct {
	Name        string
	MAC         net.HardwareAddr
	Firmware    Firmware
	Accelerator Accelerator
	CPUs        int      // 1 if zero
	MemoryMiB   int      // 1024 if zero
	DiskMiB     int      // the size of its blank /dev/vda; zero for none
	Segment     *Segment // the server's first if nil
	// Unplugged is the MAC of a NIC with no cable, which comes before the other on the bus.
	Unplugged net.HardwareAddr
	// DiskFirst leaves the network out of the boot order, which it otherwise heads.
	DiskFirst bool
}

// VM is a machine on a bridge. Its disk, its UEFI variables and its console's
// log outlast a power cut.
type VM struct {
	lab     *Lab
	name    string
	config  VMConfig
	command []string // QEMU's, but for the NIC and the disk
	monitor monitor
	disk    *disk // nil if it has none
	netboot bool  // for the next start only
	process *process
}

// Boot plugs a machine into its bridge and powers it on.
func (l *Lab) Boot(ctx context.Context, config VMConfig) (*VM, error) {
	vm, err := l.Plug(ctx, config)
	if err != nil {
		return nil, err
	}
	return vm, vm.PowerOn(SoundDisk)
}

// Plug adds a machine that is off.
func (l *Lab) Plug(ctx context.Context, config VMConfig) (*VM, error) {
	b, known := boards[config.Firmware]
	if !known {
		return nil, fmt.Errorf("%s: unknown firmware %q: use one of %q", config.Name, config.Firmware, slices.Sorted(maps.Keys(boards)))
	}
	tap, master := fmt.Sprintf("tap%d", len(l.vms)), bridge
	if config.Segment != nil {
		master = config.Segment.bridge
	}
	if err := l.net.ip(ctx, "tuntap add "+tap+" mode tap", "link set "+tap+" master "+master+" up"); err != nil {
		return nil, err
	}
	base := filepath.Join(l.dir.path, config.Name)
	vm := &VM{lab: l, name: config.Name, config: config, monitor: monitor(base + ".qmp")}
	vm.command = slices.Concat(b.command(config.Accelerator), vm.monitor.qemuArgs(), []string{
		"-name", config.Name, "-m", strconv.Itoa(cmp.Or(config.MemoryMiB, 1024)), "-smp", strconv.Itoa(cmp.Or(config.CPUs, 1)),
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + tap,
		// Recent OVMF will not start its network stack without a source of randomness.
		"-device", fmt.Sprintf("virtio-rng-pci,addr=%d", nicSlot+1),
	})
	if b.code != "" {
		var first net.HardwareAddr
		if b.ordersItself() && !config.DiskFirst {
			first = config.MAC
		}
		flash, err := b.flashArgs(base+".vars", first)
		if err != nil {
			return nil, err
		}
		vm.command = append(vm.command, flash...)
	}
	if config.DiskMiB > 0 {
		var err error
		if vm.disk, err = newDisk(base, config.DiskMiB); err != nil {
			return nil, err
		}
	}
	l.vms = append(l.vms, vm)
	return vm, nil
}

// NetbootOnce puts the network first at the next PowerOn of a DiskFirst machine.
func (vm *VM) NetbootOnce() { vm.netboot = true }

// devices returns QEMU's arguments for the NICs and the disk, with their boot order.
func (vm *VM) devices(fault DiskFault) (args []string) {
	b, c := boards[vm.config.Firmware], vm.config
	nic := "virtio-net-pci,addr=%d,mac=%s"
	if b.code != "" {
		nic += ",romfile="
	}
	if c.Unplugged != nil {
		args = append(args, "-S", "-device", fmt.Sprintf(nic, nicSlot-1, c.Unplugged)+",id=unplugged")
	}
	nic = fmt.Sprintf(nic, nicSlot, c.MAC) + ",netdev=net"
	indexed := c.DiskFirst || !b.ordersItself()
	if indexed && (vm.netboot || !c.DiskFirst) {
		nic += ",bootindex=1"
	}
	args = append(args, "-device", nic)
	if vm.disk != nil {
		args = append(args, vm.disk.qemuArgs(fault, indexed)...)
	}
	if c.DiskFirst {
		args = append(args, "-boot", "strict=on")
	}
	return args
}

// PowerOn starts a machine that is off. The fault lasts until the next power cut.
func (vm *VM) PowerOn(fault DiskFault) error {
	p, err := vm.lab.spawn(vm.lab.net, vm.name, exec.Command(vm.command[0], slices.Concat(vm.command[1:], vm.devices(fault))...))
	if err != nil {
		return err
	}
	vm.process, vm.netboot = p, false
	if vm.config.Unplugged == nil {
		return nil
	}
	// Only the monitor can pull a cable, so the machine starts paused.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return vm.lab.Until(ctx, vm.name+" to start", func() (bool, error) {
		status, err := vm.monitor.status(ctx, `{"execute":"set_link","arguments":{"name":"unplugged","up":false}}{"execute":"cont"}`)
		return status == "running", err
	})
}

// CutPower stops a machine at once. What it has not sent to its disk is lost.
func (vm *VM) CutPower() {
	if vm.process != nil {
		vm.process.kill()
	}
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
