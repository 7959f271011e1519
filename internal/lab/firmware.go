package lab

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Firmware is what a machine netboots with.
type Firmware string

const (
	// BIOS is SeaBIOS with QEMU's iPXE option ROM.
	BIOS Firmware = "BIOS"
	// UEFI is OVMF with no option ROM: its own PXE client has to load iPXE.
	UEFI Firmware = "UEFI"
	// HTTPBoot is UEFI with PXE turned off, which leaves its HTTP client.
	HTTPBoot Firmware = "UEFI HTTP"
	// SecureBoot is UEFI that runs only what Microsoft's keys have signed.
	SecureBoot Firmware = "Secure Boot"
	// ARM64 is UEFI on an emulated arm64 machine.
	ARM64 Firmware = "arm64"
	// ARM64HTTPBoot is ARM64 with PXE turned off.
	ARM64HTTPBoot Firmware = "arm64 HTTP"
)

// A board is what it takes to run one Firmware.
type board struct {
	arm64, http, secure bool
	// code and vars are the flash images, where a * stands for a size. BIOS has none.
	code, vars string
	// from is the Debian package that has them.
	from string
}

var boards = map[Firmware]board{
	BIOS:          {},
	UEFI:          {code: "/usr/share/OVMF/OVMF_CODE*.fd", vars: "OVMF_VARS*.fd", from: "ovmf"},
	HTTPBoot:      {code: "/usr/share/OVMF/OVMF_CODE*.fd", vars: "OVMF_VARS*.fd", from: "ovmf", http: true},
	SecureBoot:    {code: "/usr/share/OVMF/OVMF_CODE*.ms.fd", vars: "OVMF_VARS*.ms.fd", from: "ovmf", secure: true},
	ARM64:         {code: "/usr/share/AAVMF/AAVMF_CODE.fd", vars: "AAVMF_VARS.fd", from: "qemu-efi-aarch64", arm64: true},
	ARM64HTTPBoot: {code: "/usr/share/AAVMF/AAVMF_CODE.fd", vars: "AAVMF_VARS.fd", from: "qemu-efi-aarch64", arm64: true, http: true},
}

// flash returns the paths of a board's UEFI firmware and of its first variable store.
func (b board) flash() (code, vars string, err error) {
	for _, size := range []string{"_4M", ""} {
		code = strings.ReplaceAll(b.code, "*", size)
		if _, err := os.Stat(code); err == nil {
			return code, filepath.Join(filepath.Dir(code), strings.ReplaceAll(b.vars, "*", size)), nil
		}
	}
	return "", "", fmt.Errorf("there is no UEFI firmware at %s: install %s", code, b.from)
}

// ordersItself reports whether the boot order is in the variable store. Otherwise it
// comes from QEMU's bootindex.
func (b board) ordersItself() bool {
	return b.code != "" && !b.arm64 && !b.http
}

// command returns the QEMU command of a bare machine.
func (b board) command(accel Accelerator) []string {
	if b.arm64 {
		return append([]string{"qemu-system-aarch64", "-machine", "virt", "-accel", string(TCG), "-cpu", "cortex-a57"}, bareArgs...)
	}
	args := append([]string{qemu}, cmp.Or(accel, TCG).qemuArgs()...)
	switch {
	case b.code == "":
		// Without graphics SeaBIOS, and iPXE through it, use the serial console.
		args = append(args, "-machine", "graphics=off")
	case b.secure:
		args = append(args, "-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
	}
	return args
}

// flashArgs gives a machine its UEFI, with a variable store of its own at path.
func (b board) flashArgs(path string, c VMConfig) ([]string, error) {
	code, blank, err := b.flash()
	if err != nil {
		return nil, err
	}
	store, err := os.ReadFile(blank)
	if err == nil && b.ordersItself() && !c.DiskFirst {
		err = putPXEFirst(store, c.MAC)
	}
	if err == nil {
		err = os.WriteFile(path, store, 0o600)
	}
	args := []string{
		"-drive", "if=pflash,format=raw,readonly=on,file=" + code,
		"-drive", "if=pflash,format=raw,file=" + qemuValue(path),
		"-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n",
	}
	if b.http {
		args = append(args, "-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n")
	}
	return args, err
}
