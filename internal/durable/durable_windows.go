package durable

import (
	"errors"
	"io/fs"
	"os"
)

// WriteFile fails, since Windows would neither keep the mode nor promise one step.
func WriteFile(path string, _ []byte, _ fs.FileMode) error {
	return &fs.PathError{Op: "replace", Path: path, Err: errors.ErrUnsupported}
}

// TryLock fails, since Windows locks no folder.
func TryLock(file *os.File) error {
	return &fs.PathError{Op: "lock", Path: file.Name(), Err: errors.ErrUnsupported}
}

// Unlock closes a file, which ends any lock on it.
func Unlock(file *os.File) {
	file.Close()
}
