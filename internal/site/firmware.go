package site

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/ipxe"
)

// A BootLoader is what a machine's firmware is to be handed: one of these, the name of a
// file, or empty for whichever iPXE there is.
type BootLoader string

// The loaders that have a file for each firmware.
const (
	// ThinIPXE drives the NIC through the firmware.
	ThinIPXE BootLoader = "snponly"
	// FullIPXE brings its own drivers.
	FullIPXE BootLoader = "ipxe"
	// Shim loads GRUB, and both are signed for Secure Boot.
	Shim BootLoader = "shim"
)

// MaxLoaderName is the longest that the name of a loader's file can be.
const MaxLoaderName = 32

// In lower case, since TFTP clients change a name's.
var loaderFile = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*\.(efi|k?k?pxe)$`)

var (
	loaderShape = like(string(Shim), string(FullIPXE), string(ThinIPXE), "undionly")
	returnShape = like("auto", "exit", "exit 0", "sanboot", "sanboot 0x81")
)

func parseLoader(s string) (BootLoader, error) {
	switch l := BootLoader(lower(s)); {
	case l == "undionly":
		return ThinIPXE, nil // its name on BIOS
	case l == ThinIPXE, l == FullIPXE, l == Shim:
		return l, nil
	case l == "shimx64.efi", l == "shimaa64.efi":
		return Shim, nil
	case loaderFile.MatchString(s) && len(s) <= MaxLoaderName:
		return l, nil
	}
	return "", fmt.Errorf("write shim, ipxe, snponly or undionly, or the lower-case name of a .efi, .kpxe or .pxe file in assets/loaders/, of up to %d letters", MaxLoaderName)
}

// A firmware is what a cluster file, or one machine in it, says of how to netboot.
type firmware struct {
	loader   BootLoader
	toDisk   ipxe.Return
	toDiskAt *yaml.Node
}

func (fw *firmware) readLoader(d *decoder, f field) {
	fw.loader = one(d, f, parseLoader)
}

func (fw *firmware) readReturn(d *decoder, f field) {
	fw.toDisk, fw.toDiskAt = one(d, f, ipxe.ParseReturn), f.key
}

// chooseFirmware gives a machine its own settings, or else the file's.
func (c *clusterFile) chooseFirmware(own firmware, m *Machine) {
	if m.Loader = cmp.Or(own.loader, c.firmware.loader); own.toDiskAt == nil {
		own = c.firmware
	}
	if m.ToDisk = own.toDisk; m.Loader != Shim {
		return
	}
	if m.ToDisk.SAN {
		c.problems.Errorf(m.Place, "sanboot (line %d) is iPXE's, and this machine's loader is shim; give it %s", own.toDiskAt.Line, c.example("return_to_disk", "auto"))
	}
	if i := slices.IndexFunc(m.KernelArgs, func(arg ipxe.Word) bool { return strings.ContainsAny(string(arg), `"'\`) }); i >= 0 {
		c.problems.Errorf(m.Place, "GRUB, which shim loads, would change the quote or backslash in the kernel argument %s; write it without", m.KernelArgs[i])
	}
}

// ArchOf returns the architecture that iPXE or GRUB means by a word. iPXE for BIOS says
// i386 on any PC. A word that is not known stands for itself.
func ArchOf(word string) Arch {
	if word == "i386" {
		return AMD64
	}
	if arch, err := parseArch(word); err == nil {
		return arch
	}
	return Arch(word)
}
