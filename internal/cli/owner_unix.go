//go:build unix

package cli

import (
	"errors"
	"syscall"
)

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
