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

// writeSecret replaces a file in one step, with mode 0600. A link stays a link.
func (e *env) writeSecret(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	uid, gid := ownerFor(path)
	err := os.Mkdir(dir, 0o700) // as ~/.kube may be missing
	if err == nil {
		err = os.Chown(dir, uid, gid)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; name one", path)
	case site.Within(dir, e.dirs.Assets):
		return fmt.Errorf("%s would be served to anyone on the network; name a file outside %s", path, e.dirs.Assets)
	case site.Within(dir, e.dirs.State):
		return fmt.Errorf("%s is in the state directory, which is the server's own; name a file outside it", path)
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
