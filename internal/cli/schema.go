package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rackwake/rackwake/internal/site"
)

type schemaCommand struct {
	Kind  site.Schema `arg:"" optional:"" enum:"cluster,network" default:"cluster" help:"Of which file: cluster (the default) or network."`
	Write bool        `help:"Replace both in the site's schema/, as after an upgrade."`
}

func (c schemaCommand) Run(e *env) error {
	if !c.Write {
		text, err := c.Kind.JSON()
		if err == nil {
			_, err = e.stdout.Write(text)
		}
		return err
	}
	if _, err := os.Stat(filepath.Join(e.dirs.Data, "groups")); err != nil {
		return fmt.Errorf("%w; run `rackwake init`, or name your site with --data-path", err)
	}
	for _, schema := range site.Schemas {
		if err := schema.Write(e.dirs.Data); err != nil {
			return err
		}
		fmt.Fprintln(e.stdout, "wrote", filepath.Join(e.dirs.Data, schema.Path()))
	}
	return nil
}
