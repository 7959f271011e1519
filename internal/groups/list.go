package groups

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rackwake/rackwake/internal/site"
)

// Files returns the paths in the site of the groups, profiles and templates.
func (s *Store) Files() (files []string) {
	for dir, onlyJSON := range map[string]bool{groupsDir: true, profilesDir: true, string(Ignition): false, string(Generic): false, string(Cloud): false} {
		// What cannot be listed is reported when it is asked for.
		_ = fs.WalkDir(os.DirFS(s.dirs.Data), dir, func(file string, e fs.DirEntry, _ error) error {
			switch {
			case file == dir: // which may be missing
			case e.IsDir() && (onlyJSON || site.Ignored(e.Name())):
				return fs.SkipDir
			case !site.Ignored(e.Name()) && (!onlyJSON || filepath.Ext(file) == ".json"):
				files = append(files, file)
			}
			return nil
		})
	}
	return files
}
