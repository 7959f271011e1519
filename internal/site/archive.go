package site

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/rackwake/rackwake/internal/problem"
)

// ArchiveDir is the folder in the state directory that holds the last good versions.
const ArchiveDir = "last-good"

// An archive keeps the last good version of each file in the state directory: a
// small site for each, with the file and all that it names. It is only a
// fallback, so a copy is checked again when it is used. A nil archive keeps
// nothing.
type archive struct {
	dir string
}

func newArchive(state string) *archive {
	return &archive{filepath.Join(state, ArchiveDir)}
}

// folder names a file's copy. A cluster file may be called network.yaml too.
func folder(file string) string {
	if file == networkFile {
		return "network"
	}
	return path.Base(file)
}

func (a *archive) keep(file string, in *inputs, problems *problem.List) {
	if a == nil {
		return
	}
	fresh, kept := filepath.Join(a.dir, ".new"), filepath.Join(a.dir, folder(file))
	err := errors.Join(os.RemoveAll(fresh), os.MkdirAll(fresh, 0o700))
	if err == nil {
		err = in.copyTo(fresh)
	}
	// An older copy must not stay in place of one that could not be made.
	if err = errors.Join(err, os.RemoveAll(kept)); err == nil {
		err = os.Rename(fresh, kept)
	}
	if err != nil {
		problems.Warnf(problem.Place{File: file}, "no copy of this version was kept, so it cannot stand in for a broken one after a restart: %v", err)
	}
}

// open returns the site that holds a file's copy, or nil.
func (a *archive) open(file string) *inputs {
	if a == nil {
		return nil
	}
	in := newInputs(filepath.Join(a.dir, folder(file)), "")
	if in.stat(file) == nil {
		return nil
	}
	return in
}

// keepOnly drops the copies of files that are gone.
func (a *archive) keepOnly(files []string, problems *problem.List) {
	if a == nil {
		return
	}
	wanted := map[string]bool{}
	for _, file := range files {
		wanted[folder(file)] = true
	}
	entries, _ := os.ReadDir(a.dir) // keep reports a folder that cannot be used
	for _, e := range entries {
		if wanted[e.Name()] {
			continue
		}
		if err := os.RemoveAll(filepath.Join(a.dir, e.Name())); err != nil {
			problems.Warnf(problem.Place{File: "groups"}, "the copy of a removed file is left over: %v", err)
		}
	}
}

// copyTo makes dir a site that holds just what was read.
func (in *inputs) copyTo(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(in.seen)) {
		var err error
		switch info := in.seen[name]; {
		case info == nil:
		case info.IsDir():
			err = in.copyLinks(name, dir)
		default:
			err = in.copyFile(name, filepath.Join(dir, name), info.Mode())
		}
		if err != nil {
			return err
		}
	}
	if in.changed() {
		return errors.New("the files changed while they were copied")
	}
	return nil
}

func (in *inputs) copyFile(name, to string, mode fs.FileMode) error {
	data, err := in.ReadFile(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.WriteFile(to, data, mode.Perm()|0o600)
}

// copyLinks copies a folder with the links in it that were listed but not followed.
func (in *inputs) copyLinks(name, dir string) error {
	entries, err := fs.ReadDir(in, name)
	if err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o700)); err != nil {
		return err
	}
	for _, e := range entries {
		link := name + "/" + e.Name()
		if _, followed := in.seen[link]; e.Type()&fs.ModeSymlink == 0 || followed {
			continue
		}
		target, err := in.ReadLink(link)
		if err != nil {
			return err
		}
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			return err
		}
	}
	return nil
}
