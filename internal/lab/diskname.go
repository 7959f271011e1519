package lab

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rackwake/rackwake/internal/site"
)

// A Bus is how a disk is attached, which decides what Linux calls it.
type Bus string

// The buses, by libvirt's names where it has one.
const (
	Virtio Bus = "virtio"
	SCSI   Bus = "scsi"
	SATA   Bus = "sata"
	NVMe   Bus = "nvme"
)

// A Disk is a blank disk on a controller of its own. udev makes its links in
// /dev/disk/by-id/ from the fields that are set.
type Disk struct {
	Bus           Bus
	Serial, Model string
	// WWN is 16 hex digits, for SCSI. Linux ignores the identifiers of QEMU's NVMe disks.
	WWN string
	// Boots marks the disk that comes first in the boot order.
	Boots bool
}

var (
	letterName = regexp.MustCompile(`^/dev/(vd|sd)([a-z])$`)
	nvmeName   = regexp.MustCompile(`^/dev/nvme(\d)n1$`)
	// The lengths are those of the fields that the guest reads.
	virtioID = regexp.MustCompile(`^/dev/disk/by-id/virtio-([\w.+-]{1,20})$`)
	ataID    = regexp.MustCompile(`^/dev/disk/by-id/ata-([\w.+-]{1,40})_([\w.+-]{1,20})$`)
	wwnID    = regexp.MustCompile(`^/dev/disk/by-id/(?:wwn-0x|scsi-3)([1-9a-f][0-9a-f]{15})$`)
)

// byKernelName returns the bus of a name such as /dev/sdb, and how many disks come before it there.
func byKernelName(name string) (bus Bus, before int, ok bool) {
	if m := letterName.FindStringSubmatch(name); m != nil {
		return map[string]Bus{"vd": Virtio, "sd": SCSI}[m[1]], int(m[2][0] - 'a'), true
	}
	if m := nvmeName.FindStringSubmatch(name); m != nil {
		before, _ = strconv.Atoi(m[1]) // It is one digit.
		return NVMe, before, true
	}
	return "", 0, false
}

func byID(name string) (Disk, bool) {
	if m := virtioID.FindStringSubmatch(name); m != nil {
		return Disk{Bus: Virtio, Serial: m[1]}, true
	}
	if m := ataID.FindStringSubmatch(name); m != nil {
		return Disk{Bus: SATA, Model: m[1], Serial: m[2]}, true
	}
	if m := wwnID.FindStringSubmatch(name); m != nil {
		return Disk{Bus: SCSI, WWN: m[1]}, true
	}
	return Disk{}, false
}

// disksFor returns disks that appear under the given names, with the spare ones that
// a name such as /dev/sdb needs before it.
func disksFor(names []string, boot string) ([]Disk, error) {
	var numbered, named []Disk
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if disk, ok := byID(name); ok {
			disk.Boots = name == boot
			named = append(named, disk)
			continue
		}
		bus, before, ok := byKernelName(name)
		if !ok {
			return nil, fmt.Errorf("no virtual disk appears as %s; name it as /dev/sdX, /dev/vdX or /dev/nvmeXn1, "+
				"or in /dev/disk/by-id/ as ata-MODEL_SERIAL, virtio-SERIAL, or wwn-0x or scsi-3 with 16 digits", name)
		}
		// The names are in order, so this one ends its bus so far.
		for _, disk := range numbered {
			if disk.Bus == bus {
				before--
			}
		}
		numbered = append(append(numbered, slices.Repeat([]Disk{{Bus: bus}}, before)...), Disk{Bus: bus, Boots: name == boot})
	}
	return append(numbered, named...), nil
}

// mayMove reports whether a name could fall to another of the disks. Linux numbers SCSI,
// SATA and NVMe disks in the order in which they answer.
func mayMove(name string, disks []Disk) bool {
	bus, _, numbered := byKernelName(name)
	rivals := slices.DeleteFunc(slices.Clone(disks), func(d Disk) bool { return d.Bus != bus && (bus != SCSI || d.Bus != SATA) })
	return numbered && bus != Virtio && len(rivals) > 1
}

// diskNames returns the disks that a machine is installed on, and that its config partitions or formats.
func diskNames(m *site.Machine) ([]string, error) {
	type entry struct{ Device string }
	var config struct {
		Storage struct {
			Disks, Filesystems, LUKS []entry
			RAID                     []struct{ Devices []string }
		}
	}
	if err := json.Unmarshal(m.Ignition(), &config); err != nil {
		return nil, err
	}
	var names, devices []string
	if !m.Diskless() {
		names = append(names, string(m.Disk))
	}
	for _, disk := range config.Storage.Disks {
		if disk.Device != "/dev/disk/by-id/coreos-boot-disk" {
			names = append(names, disk.Device)
		}
	}
	for _, e := range slices.Concat(config.Storage.Filesystems, config.Storage.LUKS) {
		devices = append(devices, e.Device)
	}
	for _, array := range config.Storage.RAID {
		devices = append(devices, array.Devices...)
	}
	// The rest of these are partitions and arrays, which the config makes itself.
	for _, device := range devices {
		_, _, numbered := byKernelName(device)
		if _, named := byID(device); numbered || named && !partitionLink.MatchString(device) {
			names = append(names, device)
		}
	}
	return names, nil
}

var partitionLink = regexp.MustCompile(`-part\d+$`)
