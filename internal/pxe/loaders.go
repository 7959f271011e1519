package pxe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/site"
)

// A firmware is a kind of PXE client that can be handed iPXE.
type firmware struct {
	name string
	// archs are its values of option 93.
	archs []iana.Arch
	// loaders are the iPXE builds that it runs, the best first. The first ones drive
	// the NIC through the firmware, so they work with any that can netboot.
	loaders []string
}

var (
	bios = &firmware{"BIOS", []iana.Arch{iana.INTEL_X86PC}, []string{"undionly.kpxe", "ipxe.pxe"}}
	// RFC 4578 and IANA disagree on which of 7 and 9 is x86-64, so firmware sends both.
	uefi      = &firmware{"x86-64 UEFI", []iana.Arch{7, 9}, []string{"snponly.efi", "ipxe.efi"}}
	firmwares = []*firmware{bios, uefi}
)

func firmwareOf(archs []iana.Arch) *firmware {
	for _, arch := range archs {
		for _, fw := range firmwares {
			if slices.Contains(fw.archs, arch) {
				return fw
			}
		}
	}
	return nil
}

// hostLoaders has, for each loader by Debian's name, where the iPXE packages of
// Debian and Ubuntu, Fedora and Alpine put it.
var hostLoaders = map[string][]string{
	"undionly.kpxe": {"/usr/lib/ipxe/undionly.kpxe", "/usr/share/ipxe/undionly.kpxe", "/usr/share/alpine-ipxe/undionly.kpxe"},
	"ipxe.pxe":      {"/usr/lib/ipxe/ipxe.pxe", "/usr/share/alpine-ipxe/ipxe.pxe"},
	"snponly.efi":   {"/usr/lib/ipxe/snponly.efi", "/usr/share/ipxe/ipxe-snponly-x86_64.efi"},
	"ipxe.efi":      {"/usr/lib/ipxe/ipxe.efi", "/usr/share/ipxe/ipxe-x86_64.efi", "/usr/share/alpine-ipxe/ipxe.efi"},
}

// loaders finds iPXE's files. It looks each time, so a package that is installed
// while the server runs is found.
type loaders struct {
	assets string
	host   map[string][]string
}

func newLoaders(assets string) loaders {
	return loaders{assets, hostLoaders}
}

func (l loaders) openOwn(name string) (*os.File, error) {
	file, _, err := site.OpenAsset(l.assets, path.Join("loaders", name))
	return file, err
}

// open opens a loader by its name. No other name opens anything.
func (l loaders) open(name string) (*os.File, error) {
	paths, known := l.host[name]
	if !known {
		return nil, fs.ErrNotExist
	}
	file, err := l.openOwn(name)
	for _, p := range paths {
		if errors.Is(err, fs.ErrNotExist) {
			file, err = os.Open(p)
		}
	}
	return file, err
}

// forFirmware returns the name of the loader to hand to fw: any of the site's own
// before any of the host's.
func (l loaders) forFirmware(fw *firmware) (string, error) {
	for _, open := range []func(string) (*os.File, error){l.openOwn, l.open} {
		for _, name := range fw.loaders {
			if file, err := open(name); err == nil {
				return name, file.Close()
			}
		}
	}
	return "", fmt.Errorf("there is no iPXE for %s machines; install it (`apt install ipxe`, `dnf install ipxe-bootimgs-x86` or `apk add alpine-ipxe`), or put %s in %s",
		fw.name, fw.loaders[0], filepath.Join(l.assets, "loaders"))
}
