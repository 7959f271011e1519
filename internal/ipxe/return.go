package ipxe

import (
	"errors"
	"strconv"
	"strings"
)

// A Return is how a loader sends a machine on to its disk. The zero value is sanboot of
// the first disk on BIOS, and exit 1 on UEFI.
type Return struct {
	// SAN boots Drive. Exit hands back to the firmware with Status.
	SAN, Exit     bool
	Drive, Status uint8
}

// ParseReturn reads a value of the key return_to_disk.
func ParseReturn(s string) (Return, error) {
	const firstDisk = 0x80
	command, argument, given := strings.Cut(strings.Join(strings.Fields(strings.ToLower(s)), " "), " ")
	n, err := strconv.ParseUint(argument, 0, 8)
	switch {
	case command == "auto" && !given:
		return Return{}, nil
	case command == "exit" && !given:
		return Return{Exit: true, Status: 1}, nil
	case command == "exit" && err == nil && n <= 1:
		return Return{Exit: true, Status: uint8(n)}, nil
	case command == "sanboot" && !given:
		return Return{SAN: true, Drive: firstDisk}, nil
	case command == "sanboot" && err == nil && (n == 0 || n >= firstDisk):
		return Return{SAN: true, Drive: uint8(n)}, nil
	}
	return Return{}, errors.New("write auto, exit, exit 0, sanboot, or sanboot and a drive, as in sanboot 0x81")
}

// ExitStatus is what a loader that cannot sanboot exits with.
func (r Return) ExitStatus() uint8 {
	if r.Exit {
		return r.Status
	}
	return 1 // after a success, UEFI stops at its menu
}
