package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// makeLogDir makes a lab's folder in parent. Labs run as root, so it gives what it makes to
// the site's owner, who is to read and delete the logs.
func makeLogDir(parent string, name Name, site string) (string, error) {
	info, err := os.Stat(site)
	if err != nil {
		return "", err
	}
	owner := info.Sys().(*syscall.Stat_t)
	var create func(dir string) error
	create = func(dir string) error {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := errors.Join(create(filepath.Dir(dir)), os.MkdirAll(dir, 0o750)); err != nil {
			return err
		}
		_ = os.Lchown(dir, int(owner.Uid), int(owner.Gid)) // Some file systems have no owners.
		return nil
	}
	dir := filepath.Join(parent, string(name))
	if _, err = os.Stat(dir); err == nil {
		return dir, nil // It is not ours to hide from git.
	}
	if err = create(dir); err == nil {
		err = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o644)
	}
	if err != nil {
		return "", fmt.Errorf("%w; name another folder with --logs", err)
	}
	return dir, nil
}
