package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/rackwake/rackwake/internal/site"
)

type initCommand struct {
	Dir string `arg:"" optional:"" help:"Where to write it. Default: --data-path."`
}

func (c initCommand) Run(e *env) error {
	dir := cmp.Or(c.Dir, e.dirs.Data)
	if sameFolder(dir, e.service.Data) {
		letOthersRead()
	}
	written, left, err := site.Init(dir)
	for _, name := range written {
		fmt.Fprintln(e.stdout, "wrote", filepath.Join(dir, name))
	}
	for _, name := range left {
		fmt.Fprintln(e.stdout, "kept ", filepath.Join(dir, name))
	}
	if err == nil {
		fmt.Fprintf(e.stdout, "List your machines in %s, then run `rackwake fetch` and `rackwake check` in the site's folder.\n", filepath.Join(dir, "groups"))
	}
	return err
}
