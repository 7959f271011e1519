package site

import (
	"embed"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/durable"
	"github.com/rackwake/rackwake/internal/problem"
)

//go:embed starter
var starter embed.FS

// Init writes a starter site in dir. It overwrites nothing, and adds no cluster
// to a site that has one. It returns the paths that it wrote and that it left.
func Init(dir string) (written, left []string, err error) {
	clusters, _ := (&Loader{dirs: Dirs{Data: dir}}).list(new(problem.List))
	left = clusters
	if err := os.MkdirAll(filepath.Join(dir, "assets"), 0o755); err != nil {
		return nil, nil, err
	}
	files, err := starterFiles()
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if clusters != nil && strings.HasPrefix(name, "groups/") {
			continue
		}
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = durable.Create(path, files[name], 0o644)
		}
		switch {
		case errors.Is(err, fs.ErrExist):
			left = append(left, name)
		case err != nil:
			return written, left, err
		default:
			written = append(written, name)
		}
	}
	return written, left, nil
}

// starterFiles returns what a new site holds, by path.
func starterFiles() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, schema := range Schemas {
		if files[schema.Path()], err = schema.JSON(); err != nil {
			return nil, err
		}
	}
	return files, fs.WalkDir(starter, "starter", func(source string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			name := strings.Replace(strings.TrimPrefix(source, "starter/"), "gitignore", ".gitignore", 1)
			files[name], err = starter.ReadFile(source)
		}
		return err
	})
}
