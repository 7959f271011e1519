package cli

import (
	"fmt"
	"slices"

	"github.com/rackwake/rackwake/internal/site"
)

type checkCommand struct {
	Strict bool `help:"Fail on warnings too."`
}

func (c checkCommand) Run(e *env) error {
	s, store := site.Load(e.dirs), e.groups()
	problems := slices.Concat(s.Problems, store.Check(s)).Sorted()
	e.report(problems)
	errs := len(problems.Errors())
	warnings := len(problems) - errs
	if errs > 0 || c.Strict && warnings > 0 {
		return fmt.Errorf("the check failed with %s and %s", count(errs, "error"), count(warnings, "warning"))
	}
	found := count(len(s.Clusters), "cluster") + ", " + count(len(s.Machines), "machine")
	if store.Len() > 0 {
		found += ", " + count(store.Len(), "group")
	}
	fmt.Fprintf(e.stdout, "ok: %s, %s\n", found, count(warnings, "warning"))
	return nil
}
