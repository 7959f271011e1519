package lab

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"text/template"

	"github.com/rackwake/rackwake/internal/mac"
)

//go:embed domain.xml.tmpl
var domainXML string

var domainTemplate = template.Must(template.New("domain").Parse(domainXML))

// A domain is a VM as libvirt is told of it: the same devices, in the same slots.
type domain struct {
	VMConfig
	Title, UUID              string
	KVM, ARM64, Secure, HTTP bool
	Code, Vars               string // empty for BIOS
	// OrdersItself says that the boot order is in Vars.
	OrdersItself bool
	Console      string
	RNGSlot      int
	NICs         []domainNIC
	Drives       []domainDrive
}

type domainNIC struct {
	MAC  mac.Addr
	Tap  string
	Slot int
}

type domainDrive struct {
	Disk
	Image, Letter string
	// Controller counts those of its bus.
	Slot, Controller, BootIndex int
}

func newDomain(vm *VM, uuid string) (*domain, error) {
	c, b := vm.config, boards[vm.config.Firmware]
	short := uuid[:8]
	d := &domain{
		VMConfig: c, Title: "rackwake-" + short + "-" + c.Name, UUID: uuid,
		KVM: c.Accelerator == KVM && !b.arm64, ARM64: b.arm64, Secure: b.secure, HTTP: b.http, OrdersItself: b.ordersItself(),
		Console: filepath.Join(vm.lab.dir.path, short), RNGSlot: nicSlot + 1,
		NICs: []domainNIC{{c.MAC, "rw" + short, nicSlot}},
	}
	d.EmulatedCPU = cmp.Or(c.EmulatedCPU, plainCPU)
	for i, more := range c.MoreMACs {
		d.NICs = append(d.NICs, domainNIC{more, fmt.Sprint("rw", short, "-", i), vm.moreNICSlot(i)})
	}
	controllers := map[Bus]int{}
	for i, disk := range vm.disks {
		d.Drives = append(d.Drives, domainDrive{disk.Disk, disk.image, string(rune('a' + i)), disk.slot, controllers[disk.Bus], disk.bootIndex()})
		controllers[disk.Bus]++
	}
	var err error
	if b.code != "" {
		d.Vars = filepath.Join(vm.lab.dir.path, c.Name+".vars")
		d.Code, _, err = b.flash()
	}
	return d, err
}

func (d *domain) write(path string) error {
	var text bytes.Buffer
	if err := domainTemplate.Execute(&text, d); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

// OnPCI reports whether the disk is a PCI device itself, and has no controller.
func (d domainDrive) OnPCI() bool { return d.Bus == Virtio || d.Bus == NVMe }
