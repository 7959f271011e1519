package site

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Within reports whether name exists and leads to dir or to something in it.
func Within(name, dir string) bool {
	target, nameErr := realPath(name)
	parent, dirErr := realPath(dir)
	inside, err := filepath.Rel(parent, target)
	return dir != "" && errors.Join(nameErr, dirErr, err) == nil && filepath.IsLocal(inside)
}

func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// SameFile reports whether two looks at a path, each nil if there was no file, show no change.
func SameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
