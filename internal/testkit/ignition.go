package testkit

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/rackwake/rackwake/internal/render"
)

// Unpack writes a served config's files and units below root, and returns their texts by
// their paths on the machine.
func Unpack(t testing.TB, config []byte, root string) Files {
	t.Helper()
	var parsed struct {
		Storage struct {
			Files []struct {
				Path string
				Mode os.FileMode
			}
		}
		Systemd struct {
			Units []struct{ Name, Contents string }
		}
	}
	OK(t, json.Unmarshal(config, &parsed))
	files := Files{}
	write := func(path string, text []byte, mode os.FileMode) {
		files[path] = string(text)
		OK(t, os.MkdirAll(filepath.Dir(root+path), 0o755))
		OK(t, os.WriteFile(root+path, text, cmp.Or(mode, 0o644)))
	}
	for _, file := range parsed.Storage.Files {
		text, err := render.FileIn(config, file.Path)
		OK(t, err)
		write(file.Path, text, file.Mode)
	}
	for _, unit := range parsed.Systemd.Units {
		write("/etc/systemd/system/"+unit.Name, []byte(unit.Contents), 0)
	}
	return files
}
