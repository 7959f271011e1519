package site

import "github.com/rackwake/rackwake/internal/problem"

// OSFiles are the files of a release that a netboot needs.
var OSFiles = []string{"kernel", "initramfs.img", "rootfs.img"}

// A Release is Fedora CoreOS of one version, for one architecture.
type Release struct {
	Stream, Version string
	Arch            Arch
	PinnedAt        problem.Place
}

// Path is the folder in assets that holds r.
func (r Release) Path() string {
	return "fedora-coreos/" + r.Version + "/" + string(r.Arch)
}

// Releases returns each release that a machine boots, once.
func (s *Snapshot) Releases() []Release {
	var releases []Release
	known := map[Release]bool{}
	for _, m := range s.Machines {
		r := m.Release()
		files := Release{Version: r.Version, Arch: r.Arch}
		if !known[files] && r.Stream != "" && r.Version != "" && r.Arch != "" { // a broken file may lack any of them
			known[files], releases = true, append(releases, r)
		}
	}
	return releases
}
