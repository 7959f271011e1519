//go:build unix

package cli

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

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
