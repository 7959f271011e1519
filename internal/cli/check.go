package cli

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/site"
)

type checkCommand struct {
	Strict bool `help:"Fail on warnings too."`
}

func (c checkCommand) Run(e *env) error {
	s := site.Load(e.dirs)
	e.report(s.Problems)
	errs := len(s.Problems.Errors())
	warnings := len(s.Problems) - errs
	if errs > 0 || c.Strict && warnings > 0 {
		return fmt.Errorf("the check failed with %s and %s", count(errs, "error"), count(warnings, "warning"))
	}
	fmt.Fprintf(e.stdout, "ok: %s, %s, %s\n", count(len(s.Clusters), "cluster"), count(len(s.Machines), "machine"), count(warnings, "warning"))
	return nil
}
