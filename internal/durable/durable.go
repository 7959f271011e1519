// Package durable owns the last step of changing a file for good: its name has to
// reach the disk too.
package durable

import (
	"errors"
	"os"
)

// SyncDir returns once the names in a folder are on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
