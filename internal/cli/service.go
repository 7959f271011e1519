package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/site"
)

// Where the .deb and the .rpm put the program and the service's settings.
const (
	packagedProgram = "/usr/bin/rackwake"
	serviceSettings = "/etc/rackwake/rackwake.env"
)

// A service is the folders of the server that a package has set up. It is zero if there is none.
type service site.Dirs

// findService finds none for another build of the program, so that neither a test nor an
// experiment reaches the machines that this host serves.
func findService() (service, error) {
	if program, _ := os.Executable(); program != packagedProgram {
		return service{}, nil
	}
	text, err := os.ReadFile(serviceSettings)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return service{}, nil
	}
	return parseService(string(text)), err
}

// parseService reads the one-line assignments of a systemd environment file.
func parseService(text string) service {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, "=")
		values[strings.TrimSpace(name)] = strings.Trim(strings.TrimSpace(value), `"'`)
	}
	given := site.Dirs{Data: values["RACKWAKE_DATA_PATH"], State: values["RACKWAKE_STATE_PATH"], Assets: values["RACKWAKE_ASSETS_PATH"]}
	if !filepath.IsAbs(given.Data) {
		return service{}
	}
	return service(withDefaults(given))
}

func withDefaults(given site.Dirs) site.Dirs {
	return site.Dirs{
		Data:   cmp.Or(given.Data, "."),
		State:  cmp.Or(given.State, filepath.Join(given.Data, "state")),
		Assets: cmp.Or(given.Assets, filepath.Join(given.Data, "assets")),
	}
}

// dirs returns the folders that a command works on, from those that its flags give.
func (s service) dirs(command string, given site.Dirs, notes io.Writer) site.Dirs {
	if s.Data != "" && given == (site.Dirs{}) && worksOnAnySite(command) && !isSite(".") && !sameFolder(".", s.Data) {
		fmt.Fprintf(notes, "rackwake: no site here, so using the service's, %s\n", s.Data)
		given.Data = s.Data
	}
	if sameFolder(cmp.Or(given.Data, "."), s.Data) {
		given.State, given.Assets = cmp.Or(given.State, s.State), cmp.Or(given.Assets, s.Assets)
	}
	return withDefaults(given)
}

// worksOnAnySite is false for the commands that make or start something in the current folder.
func worksOnAnySite(command string) bool {
	return slices.Contains(strings.Fields(`approve backup check dashboard doctor events explain export fetch forget
		kubeconfig power render reprovision restore status token wait`), command)
}

func isSite(dir string) bool {
	return slices.ContainsFunc([]string{"groups", "profiles", "network.yaml", "state"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
	})
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// rootIn reports whether this is root at work in the service's state directory, where
// the service could not read what it leaves.
func (s service) rootIn(state string) bool {
	return os.Geteuid() == 0 && sameFolder(state, s.State)
}
