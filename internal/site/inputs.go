package site

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/rackwake/rackwake/internal/render"
)

// inputs is the site's folder as one file's reader sees it. It keeps the reader
// inside the site and out of the state directory, and remembers what was read, so
// that an edit to any of it can be noticed.
type inputs struct {
	dir, state string
	// seen has each path that was asked for as it was then: nil if missing.
	seen map[string]fs.FileInfo
}

func newInputs(dir, state string) *inputs {
	return &inputs{dir: dir, state: state, seen: map[string]fs.FileInfo{}}
}

// A readError says why a file cannot be used, by its path in the site.
type readError struct {
	name string
	err  error
}

func (e readError) Error() string {
	if errors.Is(e.err, fs.ErrNotExist) {
		return e.name + " does not exist"
	}
	if inner, ok := errors.AsType[*fs.PathError](e.err); ok {
		return "cannot read " + e.name + ": " + inner.Err.Error()
	}
	return "cannot read " + e.name + ": " + e.err.Error()
}

func (e readError) Unwrap() error { return e.err }

func (in *inputs) stat(name string) fs.FileInfo {
	info, err := os.Stat(filepath.Join(in.dir, name))
	if err != nil {
		return nil
	}
	return info
}

// Open implements fs.FS.
func (in *inputs) Open(name string) (fs.File, error) {
	info := in.stat(name)
	if _, again := in.seen[name]; !again {
		in.seen[name] = info
	}
	inside, err := in.resolve(name)
	switch {
	case err != nil:
		return nil, readError{name, err}
	case info != nil && !info.IsDir() && !info.Mode().IsRegular(): // opening a pipe would block
		return nil, readError{name, errors.New("it is not a regular file")}
	case info != nil && info.Size() > render.MaxSize && !info.IsDir():
		return nil, readError{name, fmt.Errorf("it is larger than the limit of %d MiB", render.MaxSize>>20)}
	}
	file, err := os.OpenInRoot(in.dir, inside)
	if err != nil {
		return nil, readError{name, err}
	}
	return file, nil
}

// resolve follows links, and returns the path in the site where they end.
func (in *inputs) resolve(name string) (string, error) {
	// Windows would find the file, and the server would not.
	if filepath.ToSlash(name) != name {
		return "", errors.New("its path has a backslash; write / between folders")
	}
	if Within(filepath.Join(in.dir, name), in.state) {
		return "", errors.New("it is in the state directory, which holds the server's keys")
	}
	dir, err := realPath(in.dir)
	if err != nil {
		return "", err
	}
	target, err := realPath(filepath.Join(in.dir, name))
	if err != nil {
		return "", err
	}
	inside, err := filepath.Rel(dir, target)
	if err != nil || !filepath.IsLocal(inside) {
		return "", errors.New("it is a link that leaves the site")
	}
	return inside, nil
}

// ReadFile implements fs.ReadFileFS.
func (in *inputs) ReadFile(name string) ([]byte, error) {
	file, err := in.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, readError{name, err}
	}
	return data, nil
}

// ReadLink implements fs.ReadLinkFS, for the links in a Butane tree.
func (in *inputs) ReadLink(name string) (string, error) {
	return os.Readlink(filepath.Join(in.dir, name))
}

// Lstat implements fs.ReadLinkFS.
func (in *inputs) Lstat(name string) (fs.FileInfo, error) {
	return os.Lstat(filepath.Join(in.dir, name))
}

// now returns what seen would hold if the same paths were read now.
func (in *inputs) now() map[string]fs.FileInfo {
	now := make(map[string]fs.FileInfo, len(in.seen))
	for name := range in.seen {
		now[name] = in.stat(name)
	}
	return now
}

func (in *inputs) changed() bool {
	return !maps.EqualFunc(in.seen, in.now(), SameFile)
}
