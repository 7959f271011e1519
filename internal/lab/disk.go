package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
)

// DiskFault is what happens when an install is halfway through its writing.
type DiskFault int

const (
	// SoundDisk takes every write.
	SoundDisk DiskFault = iota
	// FreezeMidway stops the whole machine there, so that a test can cut its power
	// at the same point of an install each time. See AwaitFreeze.
	FreezeMidway
	// FailOnceMidway answers one write there with an I/O error.
	FailOnceMidway
)

// faultOffset lies in the middle of the root image that the stand-in installer writes.
const faultOffset = 64 << 20

// The disks' places on the PCI bus, which further NICs follow.
const (
	firstDiskSlot = nicSlot + 2
	lastSlot      = 29
)

type disk struct {
	Disk
	image string
	slot  int
}

// newDisks makes a machine's disks, as sparse files.
func newDisks(base string, c VMConfig) (disks []disk, err error) {
	if c.DiskMiB == 0 {
		return nil, nil
	}
	if c.Disks == nil {
		c.Disks = []Disk{{Bus: Virtio, Serial: "lab-disk", Boots: true}}
	}
	for i, wanted := range c.Disks {
		d := disk{wanted, fmt.Sprintf("%s.disk%d", base, i), firstDiskSlot + i}
		d.Serial = cmp.Or(d.Serial, fmt.Sprint("lab-disk-", i))
		if err := errors.Join(os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, int64(c.DiskMiB)<<20)); err != nil {
			return nil, err
		}
		disks = append(disks, d)
	}
	return disks, nil
}

// bootIndex follows the NIC's. Every disk has one, since Linux may number them in another order.
func (d disk) bootIndex() int {
	if d.Boots {
		return 2
	}
	return d.slot
}

// qemuArgs puts the disk in QEMU's boot order if indexed is true.
func (d disk) qemuArgs(fault DiskFault, indexed bool) []string {
	id := fmt.Sprint("disk", d.slot)
	// Only QEMU loses power, never the host, so the host need not flush.
	drive := "if=none,id=" + id + ",driver=raw,cache=unsafe,file.driver=blkdebug,file.image.filename=" + qemuValue(d.image)
	if fault != SoundDisk {
		const rule = ",file.inject-error.0."
		drive += fmt.Sprint(rule, "event=write_aio", rule, "iotype=write", rule, "once=on", rule, "sector=", faultOffset/512)
	}
	if fault == FreezeMidway {
		drive += ",werror=stop"
	}
	args := []string{"-drive", drive}
	onPCI, serial := fmt.Sprintf(",id=%s-pci,addr=%x", id, d.slot), ",serial="+d.Serial
	var device string
	switch d.Bus {
	case Virtio:
		device = "virtio-blk-pci" + onPCI + serial
	case SCSI:
		args = append(args, "-device", "virtio-scsi-pci"+onPCI)
		device = "scsi-hd,bus=" + id + "-pci.0,wwn=0x" + cmp.Or(d.WWN, "0") + serial
	case SATA:
		args = append(args, "-device", "ich9-ahci"+onPCI)
		device = "ide-hd,bus=" + id + "-pci.0,model=" + d.Model + serial
	case NVMe:
		device = "nvme" + onPCI + serial
	}
	if indexed {
		device += fmt.Sprint(",bootindex=", d.bootIndex())
	}
	return append(args, "-device", device+",drive="+id)
}

// AwaitFreeze waits until a machine that was started with FreezeMidway has stopped.
func (vm *VM) AwaitFreeze(ctx context.Context) error {
	return vm.lab.Until(ctx, vm.name+" to freeze in the middle of a write", func() (bool, error) {
		status, err := vm.monitor.status(ctx, "")
		return status == "io-error", err
	})
}

// DiskImage returns the file that holds a machine's disk, to be written while it is off.
func (vm *VM) DiskImage() string { return vm.disks[0].image }
