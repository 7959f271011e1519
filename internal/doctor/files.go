package doctor

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

// checkHealth tells of the errors in a status that are not those of the site's files.
func checkHealth(r *Report, status fleet.Status) {
	for _, p := range status.Errors {
		switch p.File {
		case fleet.AboutLedger:
			r.Add(Problem, "ledger", "installs, claims and new leases must wait: %s", p.Message)
		case fleet.AboutServers:
			r.Add(Problem, "servers", "wipes and new clusters must wait: %s", p.Message)
		}
	}
}

func checkSite(r *Report, f *fleet.Fleet) {
	s := f.Site()
	var assets []string
	for _, release := range s.Releases() {
		assets = append(assets, release.Path()+"/")
	}
	for _, d := range s.Downloads() {
		assets = append(assets, d.Path)
	}
	problems := slices.DeleteFunc(slices.Concat(s.Problems, f.Groups.Check(s)).Sorted(), func(p problem.Problem) bool {
		// checkImages and checkPrograms tell of these, and as problems.
		return p.Warning && slices.ContainsFunc(assets, func(name string) bool { return strings.Contains(p.Message, name) })
	})
	errs := problems.Errors()
	if len(errs) == 0 {
		r.Add(OK, "site", "its files have no error")
	}
	listProblems(r, Problem, errs)
	listProblems(r, Warning, slices.DeleteFunc(problems, func(p problem.Problem) bool { return !p.Warning }))
}

func listProblems(r *Report, verdict Verdict, problems problem.List) {
	const most = 5
	for _, p := range problems[:min(len(problems), most)] {
		r.Add(verdict, "site", "%s: %s", p.Place, p.Message)
	}
	if len(problems) > most {
		r.Add(verdict, "site", "and %d more; `rackwake check` lists them all", len(problems)-most)
	}
}

func checkLoaders(r *Report, f *fleet.Fleet, setup Setup) {
	if !setup.linked() {
		return // none is served
	}
	loaders, machines := pxe.NewLoaders(f.Dirs.Assets), f.Site().Machines
	var found, missing []string
	seen := map[[2]string]bool{}
	for _, m := range machines {
		kind := [2]string{string(m.Arch), string(m.Loader)}
		if seen[kind] {
			continue
		}
		seen[kind] = true
		firmwares := pxe.FirmwaresFor(m.Arch, m.Loader)
		if len(firmwares) == 0 && m.Broken == nil {
			r.Add(Problem, "loaders", "%s is not for %s machines; change the loader or the arch at %s", m.Loader, m.Arch, m.Place)
		}
		for _, fw := range firmwares {
			if name, err := loaders.For(fw, m.Loader); err != nil {
				missing = append(missing, err.Error())
			} else if !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	for _, lack := range loaders.Lacks(machines) {
		if slices.Contains(missing, lack) {
			r.Add(Problem, "loaders", "%s", lack)
		} else {
			r.Add(Warning, "loaders", "%s", lack)
		}
	}
	if found != nil {
		r.Add(OK, "loaders", "found %s", some(found))
	}
}

func checkImages(r *Report, f *fleet.Fleet) {
	for _, release := range f.Site().Releases() {
		before, folder := len(*r), filepath.Join(f.Dirs.Assets, release.Path())
		var missing []string
		for _, name := range site.OSFiles {
			path := filepath.Join(folder, name)
			switch head, err := readHead(f.Dirs.Assets, release.Path()+"/"+name); {
			case errors.Is(err, fs.ErrNotExist):
				missing = append(missing, name)
			case err != nil:
				r.Add(Problem, "images", "%s cannot be served: %v; make it a file inside the assets folder that the server's user can read", path, err)
			case len(head) == 0:
				r.Add(Problem, "images", "%s is empty; delete it, and run `rackwake fetch`", path)
			case name != "kernel":
			case archOf(head) == "":
				r.Add(Warning, "images", "%s does not start as an x86_64 or aarch64 kernel does; unless it is your own, delete it and run `rackwake fetch`", path)
			case archOf(head) != release.Arch:
				r.Add(Problem, "images", "%s is a kernel for %s; delete the folder's files, and run `rackwake fetch`", path, archOf(head))
			}
		}
		if missing != nil {
			r.Add(Problem, "images", "%s lacks %s, which %s needs; run `rackwake fetch`", folder, some(missing), release.PinnedAt)
		}
		if len(*r) == before {
			r.Add(OK, "images", "Fedora CoreOS %s has its three files, with a kernel for %s", release.Version, release.Arch)
		}
	}
}

// checkPrograms is for what a profile downloads. Without it a machine is installed, and never joins.
func checkPrograms(r *Report, f *fleet.Fleet) {
	var found, lacking []string
	for _, d := range f.Site().Downloads() {
		if head, _ := readHead(f.Dirs.Assets, d.Path); len(head) == 0 { // also after an error
			lacking = append(lacking, d.Path)
		} else {
			found = append(found, d.Path)
		}
	}
	if lacking != nil {
		r.Add(Problem, "programs", "machines cannot join without %s; run `rackwake fetch`, and see that each is a file in %s that the server's user can read", some(lacking), f.Dirs.Assets)
	} else if found != nil {
		r.Add(OK, "programs", "found %s", some(found))
	}
}

func readHead(assets, name string) ([]byte, error) {
	file, _, err := site.OpenAsset(assets, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, headSize))
}
