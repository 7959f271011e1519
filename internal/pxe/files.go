package pxe

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/grub"
	"github.com/rackwake/rackwake/internal/ipxe"
)

// files are what firmware and loaders fetch, by TFTP or by UEFI's HTTP.
type files struct {
	fleet   *fleet.Fleet
	loaders Loaders
}

// send passes a loader or iPXE's first script to transfer, which reports whether the
// client took all of it.
func (f files) send(name string, from fleet.Peer, transfer func(io.ReadSeeker) bool) error {
	content, err := f.open(name, from)
	if err != nil {
		return err
	}
	defer content.Close()
	m := f.machineAt(from.Addr)
	if m != nil {
		f.fleet.Saw(m, from.Addr, fleet.StepLoader, name)
	}
	if transfer(content) && m != nil && isFirstLoader(m, name) {
		f.fleet.Loaded(m, name)
	}
	return nil
}

func (f files) open(name string, from fleet.Peer) (io.ReadSeekCloser, error) {
	if name == "autoexec.ipxe" {
		return text(ipxe.Autoexec(f.fleet.FrontAt(from.Via).BootURL)), nil
	}
	return f.loaders.open(name)
}

// forGRUB opens what GRUB asks for, which is all by TFTP.
func (f files) forGRUB(name string, from fleet.Peer) (io.ReadSeekCloser, error) {
	switch parts := strings.Split(name, "/"); {
	case path.Base(name) == "grub.cfg": // each distribution's build looks in another folder
		return text(grub.Chain()), nil
	case len(parts) == 3 && parts[0] == "machine":
		return text(f.machineConfig(parts[1], strings.TrimSuffix(parts[2], ".cfg"), from)), nil
	case strings.HasPrefix(name, "assets/fedora-coreos/"):
		file, _, err := f.fleet.OpenAsset(strings.TrimPrefix(name, "assets/"), from.Addr)
		return file, err
	}
	return nil, fs.ErrNotExist
}

// machineConfig returns what grub.cfg is to run. A refusal is a config too, since TFTP
// would only say that there is no such file.
func (f files) machineConfig(nic, cpu string, from fleet.Peer) []byte {
	labels := groups.NewLabels(map[string]string{"mac": nic, "arch": cpu})
	config, err := f.fleet.Answer(fleet.Request{Kind: groups.GRUB, Query: groups.Query{Raw: labels.Encode(), Labels: labels}, From: from, ByTFTP: true})
	switch {
	case fleet.GroundOf(err) == fleet.Unlisted:
		return grub.Unlisted(nic)
	case err != nil:
		return grub.Hold(err.Error())
	}
	return config
}

type textFile struct{ *bytes.Reader }

func text(content []byte) textFile { return textFile{bytes.NewReader(content)} }

func (textFile) Close() error { return nil }
