package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"
)

const qemu = "qemu-system-x86_64"

// packages has the Debian package of each program that a lab may need.
var packages = map[string]string{"ip": "iproute2", "nft": "nftables", qemu: "qemu-system-x86", "qemu-system-aarch64": "qemu-system-arm"}

// CheckHost reports everything that keeps this host from booting machines.
func CheckHost() error { return checkHost([]Firmware{UEFI}) }

func checkHost(firmwares []Firmware, programs ...string) error {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("a private network needs root: use sudo"))
	}
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		problems = append(problems, errors.New("there is no /dev/net/tun: load the tun module, or pass the device to the container"))
	}
	for _, firmware := range slices.Compact(slices.Sorted(slices.Values(firmwares))) {
		b := boards[firmware]
		programs = append(programs, b.command(TCG)[0])
		if _, _, err := b.flash(); err != nil && b.code != "" {
			problems = append(problems, err)
		}
	}
	for _, program := range slices.Compact(slices.Sorted(slices.Values(append(programs, "ip")))) {
		if _, err := exec.LookPath(program); err != nil {
			problems = append(problems, fmt.Errorf("there is no %s: install %s", program, packages[program]))
		}
	}
	return errors.Join(problems...)
}

// CheckHost reports everything that keeps this host from carrying the plan out.
func (p *Plan) CheckHost(ctx context.Context) error {
	var firmwares []Firmware
	var programs []string
	for _, m := range p.Machines {
		firmwares = append(firmwares, m.VM.Firmware)
	}
	if p.Uplink {
		programs = append(programs, "nft")
	}
	err := checkHost(firmwares, programs...)
	if p.Libvirt != "" && err == nil {
		err = checkLibvirt(ctx, p.Libvirt)
	}
	// A machine takes memory only as it uses it, and few use all.
	var host unix.Sysinfo_t
	if unix.Sysinfo(&host) == nil {
		has, wanted := int(uint64(host.Totalram)*uint64(host.Unit)>>20), len(p.Machines)*p.MemoryMiB //nolint:unconvert // It has 32 bits on some hosts.
		if wanted > 2*has {
			err = errors.Join(err, fmt.Errorf("the machines would have %d MiB of memory, and this host has %d: lower --memory, or name one cluster", wanted, has))
		}
	}
	return err
}
