package groups

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rackwake/rackwake/internal/durable"
	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/site"
)

// The errors of a caller, as opposed to those of the files or of the server.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
)

// A callerError is one of those, in words of its own.
type callerError struct {
	kind error
	text string
}

func (e callerError) Error() string { return e.text }
func (e callerError) Unwrap() error { return e.kind }

func notFound(format string, args ...any) error {
	return callerError{ErrNotFound, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return callerError{ErrInvalid, fmt.Sprintf(format, args...)}
}

// Broken is the error for a request that a mistake in a file keeps from its answer.
type Broken struct{ problem.Problem }

func (b Broken) Error() string { return b.String() }

// fileIn returns the file that a name means in one of the site's folders.
func fileIn(dir, name, extension string) (string, error) {
	const longest = 200 // with the temporary file's marks, a name must fit in 255 bytes
	if !filepath.IsLocal(name) || strings.HasSuffix(name, "/") || filepath.Clean(name) == "." || len(name) > longest || problem.Printable(name) != name {
		return "", invalid("%s names no file in %s/; use a printable name of up to %d bytes that stays in that folder", problem.Quote(name), dir, longest)
	}
	return dir + "/" + filepath.ToSlash(filepath.Clean(name)) + extension, nil
}

// files reads and writes a site by paths in it. Like Matchbox, it follows the links that
// the operator has made, but not into the state directory.
type files struct{ dirs site.Dirs }

func (f files) path(file string) string {
	return filepath.Join(f.dirs.Data, file)
}

// stat returns nil for a file that it cannot see.
func (f files) stat(file string) fs.FileInfo {
	info, err := os.Stat(f.path(file))
	if err != nil {
		return nil
	}
	return info
}

func (f files) read(file string) ([]byte, error) {
	info, err := os.Stat(f.path(file))
	switch {
	case missing(err):
		return nil, notFound("%s does not exist", file)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // opening a pipe would block
		return nil, errors.New("it is not a regular file")
	case info.Size() > render.MaxSize:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", render.MaxSize>>20)
	case site.Within(f.path(file), f.dirs.State):
		return nil, errors.New("it is in the state directory, which holds the server's keys")
	}
	return os.ReadFile(f.path(file))
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func unreadable(file string, err error) problem.List {
	return problem.Fail(problem.Place{File: file}, "cannot read it: %v", withoutPath(err))
}

// withoutPath keeps the server's own path from the machines.
func withoutPath(err error) error {
	if inner, is := errors.AsType[*fs.PathError](err); is {
		return inner.Err
	}
	return err
}

func (f files) write(file string, data []byte) error {
	if len(data) > render.MaxSize {
		return invalid("%s would be larger than the limit of %d MiB; serve large files from assets/", file, render.MaxSize>>20)
	}
	if err := f.makeDir(filepath.Dir(file)); err != nil {
		return err
	}
	if site.Within(filepath.Dir(f.path(file)), f.dirs.State) {
		return invalid("%s is in the state directory; choose another name", file)
	}
	return durable.WriteFile(f.path(file), data, 0o644)
}

func (f files) makeDir(dir string) error {
	if dir == "." || f.stat(dir) != nil {
		return nil
	}
	if err := f.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(f.path(dir), 0o755); err != nil {
		return err
	}
	return durable.SyncDir(f.path(filepath.Dir(dir)))
}

// remove succeeds if there is no such file.
func (f files) remove(file string) error {
	dir := filepath.Dir(f.path(file))
	if site.Within(dir, f.dirs.State) {
		return invalid("%s is in the state directory; choose another name", file)
	}
	if err := syscall.Unlink(f.path(file)); missing(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot remove %s: %w", file, err)
	}
	return durable.SyncDir(dir)
}
