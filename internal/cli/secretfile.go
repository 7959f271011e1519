package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rackwake/rackwake/internal/site"
)

// secretPath returns the file that path leads to, if a secret may be put there.
func (e *env) secretPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// Its folder may be missing yet.
	in := func(dir string) bool {
		return site.Within(filepath.Dir(path), dir) || site.Within(filepath.Dir(filepath.Dir(path)), dir)
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file; name one", path)
	case in(e.dirs.Assets):
		return "", fmt.Errorf("%s would be served to anyone on the network; name a file outside %s", path, e.dirs.Assets)
	case in(e.dirs.State):
		return "", fmt.Errorf("%s is in the state directory, which is the server's own; name a file outside it", path)
	}
	return path, nil
}
