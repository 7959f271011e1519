package lab

import (
	"context"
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

type disk struct {
	image string
}

func newDisk(base string, sizeMiB int) (*disk, error) {
	d := &disk{image: base + ".disk"}
	if err := os.WriteFile(d.image, nil, 0o600); err != nil {
		return nil, err
	}
	return d, os.Truncate(d.image, int64(sizeMiB)<<20)
}

// qemuArgs puts the disk second in QEMU's boot order if indexed is true.
func (d *disk) qemuArgs(fault DiskFault, indexed bool) []string {
	// Only QEMU loses power, never the host, so the host need not flush.
	drive := "if=none,id=disk,driver=raw,cache=unsafe,file.driver=blkdebug,file.image.filename=" + qemuValue(d.image)
	if fault != SoundDisk {
		const rule = ",file.inject-error.0."
		drive += fmt.Sprint(rule, "event=write_aio", rule, "iotype=write", rule, "once=on", rule, "sector=", faultOffset/512)
	}
	if fault == FreezeMidway {
		drive += ",werror=stop"
	}
	device := fmt.Sprintf("virtio-blk-pci,drive=disk,serial=lab-disk,addr=%d", nicSlot+2)
	if indexed {
		device += ",bootindex=2"
	}
	return []string{"-drive", drive, "-device", device}
}

// AwaitFreeze waits until a machine that was started with FreezeMidway has stopped.
func (vm *VM) AwaitFreeze(ctx context.Context) error {
	return vm.lab.Until(ctx, vm.name+" to freeze in the middle of a write", func() (bool, error) {
		status, err := vm.monitor.status(ctx, "")
		return status == "io-error", err
	})
}
