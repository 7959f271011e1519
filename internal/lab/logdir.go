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
		err = hideFromGit(dir)
	}
	if err != nil {
		return "", fmt.Errorf("%w; name another folder with --logs", err)
	}
	return dir, nil
}

func hideFromGit(dir string) error {
	file, err := createLog(filepath.Join(dir, ".gitignore"))
	if err != nil {
		return err
	}
	_, err = file.WriteString("*\n")
	return errors.Join(err, file.Close())
}

// createLog makes an empty file for its folder's owner, who could not read root's under a
// strict umask. It replaces whatever has that name, so that a link leads root nowhere.
func createLog(path string) (*os.File, error) {
	info, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Some file systems have no owners.
	}
	return file, err
}

func continueLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0)
}
