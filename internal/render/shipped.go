package render

import (
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// Ignition fails the boot when something is in the way of a file or a link. This
// file holds what is known to be there already on Fedora CoreOS.
var (
	shippedFolders = strings.Fields(`/etc/NetworkManager /etc/NetworkManager/system-connections /etc/containers
		/etc/pki /etc/pki/ca-trust/source/anchors /etc/security /etc/selinux /etc/ssh /etc/ssl /etc/sysconfig /etc/systemd
		/etc/systemd/system /etc/systemd/system-preset /etc/containers/systemd /etc/udev /etc/zincati
		/var/home /var/home/core /var/lib /var/log /var/mnt /var/opt /var/roothome /var/srv /var/usrlocal /var/usrlocal/bin`)
	shippedLinks = []string{"/etc/mtab", "/etc/os-release", "/etc/resolv.conf"}
	// skeleton is what useradd puts in a new home.
	skeleton = []string{".bash_logout", ".bash_profile", ".bashrc"}
)

// overwriteShipped lets files and links replace what the OS puts in /etc and in a
// new home. Which files those are differs by release, and none is the user's work.
func (c *Config) overwriteShipped() {
	permit := func(n *types.Node) {
		home := path.Dir(onDisk(n.Path))
		inHome := (path.Dir(home) == "/var/home" || home == "/var/roothome") && slices.Contains(skeleton, path.Base(n.Path))
		if n.Overwrite == nil && !isFolder(n.Path) && (below(n.Path, "/etc") || inHome) {
			n.Overwrite = new(true)
		}
	}
	for i := range c.merged.Storage.Files {
		if f := &c.merged.Storage.Files[i]; f.Contents.Source != nil {
			permit(&f.Node)
		}
	}
	c.merged.Storage.Links = slices.Clone(c.merged.Storage.Links)
	for i := range c.merged.Storage.Links {
		permit(&c.merged.Storage.Links[i].Node)
	}
}

func isFolder(p string) bool {
	return slices.Contains(shippedFolders, onDisk(p)) || below(p, "/etc") && strings.HasSuffix(p, ".d")
}

func (c *checker) checkShipped() {
	inTheWay := func(n types.Node) {
		if isFolder(n.Path) && !util.IsTrue(n.Overwrite) {
			c.errorf(entry{nodeEntry, n.Path}, "%s is the name of a folder; add the file's name, or `overwrite: true` to replace the whole folder", n.Path)
		}
	}
	for _, f := range c.merged.Storage.Files {
		if inTheWay(f.Node); slices.Contains(shippedLinks, f.Path) && !util.IsTrue(f.Overwrite) {
			c.errorf(entry{nodeEntry, f.Path}, "%s is a link on Fedora CoreOS, so it can only be replaced whole; give it contents and `overwrite: true`", f.Path)
		}
	}
	for _, l := range c.merged.Storage.Links {
		// Only /etc has files of the OS on a filesystem that can take a new link.
		if inTheWay(l.Node); util.IsTrue(l.Hard) && util.NotEmpty(l.Target) && !c.Writes(*l.Target) && !below(*l.Target, "/etc") && !c.mounted(onDisk(*l.Target)) {
			c.errorf(entry{nodeEntry, l.Path}, "%s is a hard link to %s, which no snippet writes; write that file, or remove `hard`", l.Path, *l.Target)
		}
	}
}
