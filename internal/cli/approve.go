package cli

import (
	"context"
	"fmt"

	"github.com/rackwake/rackwake/internal/admin"
)

type approveCommand struct {
	Targets     targets `embed:""`
	Fingerprint string  `help:"Approve only if the key has this fingerprint, which the machine's console shows."`
	Yes         bool    `hidden:"" help:"Accepted for the sake of scripts; approve never asks."`
}

func (c approveCommand) Run(ctx context.Context, e *env) error {
	selection, err := c.Targets.selection()
	if err != nil {
		return err
	}
	approvals, err := admin.Approve.Do(ctx, e.server, admin.ApproveRequest{Selection: selection, Fingerprint: c.Fingerprint})
	if err == nil && len(approvals) == 0 {
		fmt.Fprintln(e.stdout, "No machine waits for approval.")
	}
	for _, a := range approvals {
		fmt.Fprintf(e.stdout, "%s: approved key %s\n", a.Name, a.Fingerprint)
	}
	return err
}
