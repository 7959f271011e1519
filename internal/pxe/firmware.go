package pxe

import (
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/site"
)

// A Firmware is a kind of client that can be handed a loader.
type Firmware struct {
	Name string
	Arch site.Arch
	// Codes are its values of option 93.
	Codes []iana.Arch
	// HTTP says that it takes a URL from a reply of the class HTTPClass, and not a file
	// by TFTP.
	HTTP bool

	// thin is the iPXE that drives the NIC through the firmware, and so works with any
	// that can netboot. full has drivers of its own.
	thin, full string
	shim, grub string
	packages   string
}

const (
	x86Packages = "`apt install ipxe`, `dnf install ipxe-bootimgs-x86` or `apk add alpine-ipxe`"
	armPackages = "`apt install ipxe` from Debian 13 on, or `dnf install ipxe-bootimgs-aarch64`"
)

var bios = &Firmware{Name: "BIOS", Arch: site.AMD64, Codes: []iana.Arch{iana.INTEL_X86PC}, thin: "undionly.kpxe", full: "ipxe.pxe", packages: x86Packages}

// Firmwares is the one table of what can netboot. HTTP boot has no shim, because not
// every signed GRUB speaks HTTP.
var Firmwares = []*Firmware{
	bios,
	// RFC 4578 and IANA disagree on which of 7 and 9 is x86-64, so firmware sends both.
	{Name: "x86-64 UEFI", Arch: site.AMD64, Codes: []iana.Arch{7, 9}, thin: "snponly.efi", full: "ipxe.efi", shim: "shimx64.efi", grub: "grubx64.efi", packages: x86Packages},
	{Name: "x86-64 UEFI HTTP", Arch: site.AMD64, Codes: []iana.Arch{16}, HTTP: true, thin: "snponly.efi", full: "ipxe.efi", packages: x86Packages},
	{Name: "arm64 UEFI", Arch: site.ARM64, Codes: []iana.Arch{11}, thin: "snponly-arm64.efi", full: "ipxe-arm64.efi", shim: "shimaa64.efi", grub: "grubaa64.efi", packages: armPackages},
	{Name: "arm64 UEFI HTTP", Arch: site.ARM64, Codes: []iana.Arch{19}, HTTP: true, thin: "snponly-arm64.efi", full: "ipxe-arm64.efi", packages: armPackages},
}

// FirmwaresFor returns the kinds of PXE firmware that a machine with such an entry may have.
func FirmwaresFor(arch site.Arch, loader site.BootLoader) []*Firmware {
	return slices.DeleteFunc(slices.Clone(Firmwares), func(fw *Firmware) bool { return fw.HTTP || fw.Arch != arch || !fw.suits(loader) })
}

func firmwareOf(codes []iana.Arch) *Firmware {
	for _, code := range codes {
		for _, fw := range Firmwares {
			if slices.Contains(fw.Codes, code) {
				return fw
			}
		}
	}
	return nil
}

// suits reports whether fw can run a loader, as far as its name tells.
func (fw *Firmware) suits(loader site.BootLoader) bool {
	switch loader {
	case "", site.ThinIPXE, site.FullIPXE:
		return true
	case site.Shim:
		return fw.shim != ""
	}
	file := string(loader)
	return strings.HasSuffix(file, ".efi") == (fw != bios) && !slices.ContainsFunc(Firmwares, func(other *Firmware) bool {
		return other.Arch != fw.Arch && (file == other.thin || file == other.full)
	})
}

// isFirstLoader reports whether a file is one that a machine's firmware runs, and not
// one that a loader goes on to fetch.
func isFirstLoader(m *site.Machine, file string) bool {
	return file == string(m.Loader) || slices.ContainsFunc(Firmwares, func(fw *Firmware) bool {
		return file == fw.thin || file == fw.full || file == fw.shim
	})
}
