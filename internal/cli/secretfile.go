package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/rackwake/rackwake/internal/site"
)

// secretPath returns the file that path leads to, if a secret may be put there.
func (e *env) secretPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// Its folder may be missing yet.
	in := func(dir string) bool {
		return site.Within(filepath.Dir(path), dir) || site.Within(filepath.Dir(filepath.Dir(path)), dir)
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file; name one", path)
	case in(e.dirs.Assets):
		return "", fmt.Errorf("%s would be served to anyone on the network; name a file outside %s", path, e.dirs.Assets)
	case in(e.dirs.State):
		return "", fmt.Errorf("%s is in the state directory, which is the server's own; name a file outside it", path)
	}
	return path, nil
}

// writeSecret replaces a file in one step, with mode 0600.
func writeSecret(path string, data []byte) error {
	dir := filepath.Dir(path)
	uid, gid := ownerFor(path)
	err := os.Mkdir(dir, 0o700) // as ~/.kube may be missing
	if err == nil {
		err = os.Chown(dir, uid, gid)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after the rename
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Chown(uid, gid); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// ownerFor returns who should own a file that root writes: its present owner, or the
// user who ran sudo. -1 leaves the owner as it comes.
func ownerFor(path string) (uid, gid int) {
	if os.Geteuid() != 0 {
		return -1, -1
	}
	if info, err := os.Stat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		return int(stat.Uid), int(stat.Gid)
	}
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if uidErr != nil || gidErr != nil {
		return -1, -1
	}
	return uid, gid
}
