// Package durable owns the last step of changing a file for good: its name has to
// reach the disk too.
package durable

import (
	"errors"
	"os"
	"syscall"
)

// SyncDir returns once the names in a folder are on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Unwritable reports whether an error is that of a full or read-only disk.
func Unwritable(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS)
}
