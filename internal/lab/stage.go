package lab

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/rackwake/rackwake/internal/site"
)

// stageSite makes a site at to of the plan's cluster files and all that they name.
func (p *Plan) stageSite(to string) error {
	// A server's loader keeps such a copy of each file in its state directory.
	scratch := to + ".parts"
	problems := site.NewLoader(site.Dirs{Data: p.Dirs.Data, Assets: p.Dirs.Assets, State: scratch}).Load().Problems
	if problems.Failed() {
		return errors.New(problems.Errors()[0].String())
	}
	for _, file := range p.Files {
		if err := mergeInto(to, filepath.Join(scratch, site.ArchiveDir, filepath.Base(file))); err != nil {
			return fmt.Errorf("copying %s: %w", file, err)
		}
	}
	return errors.Join(os.RemoveAll(scratch), writeNetwork(to, p.Subnets))
}

// mergeInto moves a folder's files into another, which may have some of them already.
func mergeInto(to, from string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		}
		return os.Rename(filepath.Join(from, name), filepath.Join(to, name))
	})
}

// stageAssets returns the folder for the server to serve. The stand-in guest is laid over
// the site's assets in a read-only mount that only the lab's processes see, since the
// server follows no link out of its folder, and the assets may be gigabytes.
func (l *Lab) stageAssets(assets, standIn string, releases []site.Release) (string, error) {
	if standIn == "" {
		return assets, nil
	}
	guest := filepath.Join(l.dir.path, "guest")
	for _, r := range releases {
		if err := copyGuest(standIn, guest, r); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(assets); errors.Is(err, fs.ErrNotExist) {
		return guest, nil
	}
	both := filepath.Join(l.dir.path, "assets")
	if err := errors.Join(os.Mkdir(both, 0o700), os.Symlink(assets, both+".site")); err != nil {
		return "", err
	}
	err := l.net.do(func() error {
		if err := ownMounts(); err != nil {
			return err
		}
		// A comma or a colon in the folder's path would cut the option short.
		if err := unix.Chdir(l.dir.path); err != nil {
			return err
		}
		return errors.Join(unix.Mount("overlay", both, "overlay", unix.MS_RDONLY, "lowerdir=guest:assets.site"), unix.Chdir("/"))
	})
	if err != nil {
		return "", fmt.Errorf("laying the stand-in guest over %s: %w; load the overlay module, or give --assets-path a folder that does not exist", assets, err)
	}
	return both, nil
}

// copyGuest puts the stand-in guest where a server looks for a release.
func copyGuest(from, assets string, r site.Release) error {
	to := filepath.Join(assets, r.Path())
	err := os.MkdirAll(to, 0o750)
	for _, name := range site.OSFiles {
		if err == nil {
			err = copyFile(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// ownMounts keeps what this thread mounts from now on to itself and its children.
func ownMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}
