package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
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
	image   string
	monitor string // QEMU's control socket
}

func newDisk(base string, sizeMiB int) (*disk, error) {
	d := &disk{image: base + ".disk", monitor: base + ".qmp"}
	if err := os.WriteFile(d.image, nil, 0o600); err != nil {
		return nil, err
	}
	return d, os.Truncate(d.image, int64(sizeMiB)<<20)
}

func (d *disk) qemuArgs(fault DiskFault) []string {
	// Only QEMU loses power, never the host, so the host need not flush.
	drive := "if=none,id=disk,driver=raw,cache=unsafe,file.driver=blkdebug,file.image.filename=" + qemuValue(d.image)
	if fault != SoundDisk {
		const rule = ",file.inject-error.0."
		drive += fmt.Sprint(rule, "event=write_aio", rule, "iotype=write", rule, "once=on", rule, "sector=", faultOffset/512)
	}
	if fault == FreezeMidway {
		drive += ",werror=stop"
	}
	return []string{
		"-drive", drive, "-device", "virtio-blk-pci,drive=disk,serial=lab-disk",
		"-qmp", "unix:" + qemuValue(d.monitor) + ",server=on,wait=off",
	}
}

// AwaitFreeze waits until a machine that was started with FreezeMidway has stopped.
func (vm *VM) AwaitFreeze(ctx context.Context) error {
	return vm.lab.Until(ctx, vm.name+" to freeze in the middle of a write", func() (bool, error) {
		status, err := vm.disk.machineStatus(ctx)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			return false, nil // QEMU is still starting.
		}
		return status == "io-error", err
	})
}

func (d *disk) machineStatus(ctx context.Context) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", d.monitor)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, `{"execute":"qmp_capabilities"} {"execute":"query-status"}`); err != nil {
		return "", err
	}
	// A greeting, the first command's reply and any events come before it.
	var reply struct{ Return struct{ Status string } }
	for decoder := json.NewDecoder(conn); reply.Return.Status == ""; {
		if err := decoder.Decode(&reply); err != nil {
			return "", fmt.Errorf("asking QEMU for its status: %w", err)
		}
	}
	return reply.Return.Status, nil
}
