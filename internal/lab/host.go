package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	if _, _, err := boards[UEFI].flash(); err != nil {
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
