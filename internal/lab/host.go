package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const qemu = "qemu-system-x86_64"

// CheckHost reports everything that keeps this host from booting machines.
func CheckHost() error {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("a private network needs root: use sudo"))
	}
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		problems = append(problems, errors.New("there is no /dev/net/tun: load the tun module, or pass the device to the container"))
	}
	if _, err := exec.LookPath("ip"); err != nil {
		problems = append(problems, errors.New("there is no ip command: install iproute2"))
	}
	if _, err := exec.LookPath(qemu); err != nil {
		problems = append(problems, fmt.Errorf("there is no %s: install qemu-system-x86", qemu))
	}
	if _, _, err := findOVMF(); err != nil {
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// findOVMF returns the paths of UEFI firmware and of its blank variable store.
func findOVMF() (code, vars string, err error) {
	const dir = "/usr/share/OVMF"
	for _, size := range []string{"_4M", ""} {
		code = filepath.Join(dir, "OVMF_CODE"+size+".fd")
		if _, err := os.Stat(code); err == nil {
			return code, filepath.Join(dir, "OVMF_VARS"+size+".fd"), nil
		}
	}
	return "", "", fmt.Errorf("there is no UEFI firmware in %s: install ovmf", dir)
}
