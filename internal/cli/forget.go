package cli

import (
	"context"

	"github.com/rackwake/rackwake/internal/admin"
)

type forgetCommand struct {
	Targets targets `embed:""`
	Consent consent `embed:""`
}

func (c forgetCommand) Run(ctx context.Context, e *env) error {
	selection, err := c.Targets.selection()
	if err != nil {
		return err
	}
	whom := some(selection.Names)
	switch {
	case whom != "":
	case selection.Role != "":
		whom = "every " + string(selection.Role)
	default:
		whom = "every machine"
	}
	if err := c.Consent.ask(e, "Drop the record, key and pool address of "+whom); err != nil {
		return err
	}
	return e.show(admin.Forget.Do(ctx, e.server, selection))
}
