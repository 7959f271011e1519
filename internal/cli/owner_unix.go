//go:build unix

package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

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

// letOthersRead overrides a strict umask, which sudo passes on, so that the service can
// read what is written to its site. Secrets are given their modes outright.
func letOthersRead() {
	syscall.Umask(syscall.Umask(0o022) &^ 0o055)
}

// becomeOwner gives up root for the user who owns a folder.
func becomeOwner(dir string) error {
	uid, gid := ownerFor(dir)
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid))
}

func mayWrite(path string) error {
	return unix.Access(path, unix.W_OK)
}
