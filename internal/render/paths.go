package render

import (
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// varLinks are the folders that Fedora CoreOS has as links into /var.
var varLinks = map[string]string{
	"/home":      "/var/home",
	"/mnt":       "/var/mnt",
	"/opt":       "/var/opt",
	"/root":      "/var/roothome",
	"/srv":       "/var/srv",
	"/usr/local": "/var/usrlocal",
}

// onDisk returns where a path leads on Fedora CoreOS. Like Ignition, it does not
// follow a link in the last element.
func onDisk(p string) string {
	for link, target := range varLinks {
		if below(p, link) {
			return target + p[len(link):]
		}
	}
	return p
}

func below(p, dir string) bool {
	return len(p) > len(dir) && p[len(dir)] == '/' && strings.HasPrefix(p, dir)
}

// nodes returns every file, link and directory of the merged config.
func (c *Config) nodes() []types.Node {
	var nodes []types.Node
	for _, f := range c.merged.Storage.Files {
		nodes = append(nodes, f.Node)
	}
	for _, l := range c.merged.Storage.Links {
		nodes = append(nodes, l.Node)
	}
	for _, d := range c.merged.Storage.Directories {
		nodes = append(nodes, d.Node)
	}
	return nodes
}

func (c *checker) checkPaths() {
	nodes := c.nodes()
	written := map[string]string{} // where it leads, to the path as written
	for _, n := range nodes {
		about := entry{nodeEntry, n.Path}
		if other, taken := written[onDisk(n.Path)]; taken {
			c.errorf(about, "%s and %s (%s) are one path on Fedora CoreOS; spell them alike", n.Path, other, c.places(entry{nodeEntry, other})[0])
		}
		written[onDisk(n.Path)] = n.Path
		if dir := path.Dir(string(InstallerPath)); n.Path == dir || below(n.Path, dir) {
			c.errorf(about, "a file in %s starts an install that no guard watches; remove it, and use install_disk", dir)
		}
		if target, isLink := varLinks[n.Path]; isLink {
			c.errorf(about, "%s is a link on Fedora CoreOS; write %s", n.Path, target)
		} else if !c.writable(onDisk(n.Path)) {
			c.errorf(about, "%s cannot be written on Fedora CoreOS; use a path under /etc or /var, or /usr/local/bin for a program", n.Path)
		}
	}

	// What lies under each folder that has to exist.
	folders := map[string]string{}
	need := func(p string) {
		for dir := path.Dir(onDisk(p)); dir != "/" && dir != "."; dir = path.Dir(dir) {
			folders[dir] = p
		}
	}
	for _, n := range nodes {
		need(n.Path)
	}
	for p := range unitFiles(c.merged) {
		need(p)
	}
	for _, own := range ownPaths {
		need(string(own))
		for _, n := range nodes {
			if n.Path == string(own) || below(n.Path, string(own)) {
				c.errorf(entry{nodeEntry, n.Path}, "Rackwake writes %s for each machine, from the cluster file and its own state; remove it here", own)
			}
		}
	}
	for _, f := range c.merged.Storage.Files {
		if inside, needed := folders[onDisk(f.Path)]; needed {
			c.errorf(entry{nodeEntry, f.Path}, "%s is a file, but %s needs it to be a folder; rename one of them", f.Path, inside)
		}
	}
	for _, l := range c.merged.Storage.Links {
		if below(string(TicketPath), l.Path) {
			c.errorf(entry{nodeEntry, l.Path}, "%s is a link, but Rackwake needs it to be a folder; remove it here", l.Path)
		}
	}
}

func (c *checker) writable(p string) bool {
	return below(p, "/etc") || below(p, "/var") || c.mounted(p)
}

// mounted reports whether p is on a filesystem that the config mounts.
func (c *checker) mounted(p string) bool {
	return slices.ContainsFunc(c.merged.Storage.Filesystems, func(fs types.Filesystem) bool { return util.NotEmpty(fs.Path) && below(p, *fs.Path) })
}

func (c *checker) checkFilesystems() {
	mounted := map[string]string{}
	for _, fs := range c.merged.Storage.Filesystems {
		if util.NilOrEmpty(fs.Path) {
			continue
		}
		about, at := entry{filesystemEntry, fs.Device}, onDisk(*fs.Path)
		if other, taken := mounted[at]; taken {
			c.errorf(about, "%s and %s are both mounted at %s; give one another path", fs.Device, other, *fs.Path)
		}
		mounted[at] = fs.Device
		// Butane's grub section mounts /boot.
		if at != "/var" && at != "/boot" && !below(at, "/var") && !below(at, "/etc") {
			c.errorf(about, "Fedora CoreOS cannot mount %s at %s; use a path under /var", fs.Device, *fs.Path)
		}
	}
}
