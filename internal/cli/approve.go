package cli

import (
	"context"
	"fmt"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
)

type approveCommand struct {
	Targets     targets `embed:""`
	Fingerprint string  `xor:"what" help:"Approve only if the key has this fingerprint, which the machine's console shows."`
	Drift       bool    `xor:"what" help:"Accept the edits that status shows as drift, in place of a key. Changes nothing on the machine."`
	Yes         bool    `hidden:"" help:"Accepted for the sake of scripts; approve never asks."`
}

func (c approveCommand) Run(ctx context.Context, e *env) error {
	selection, err := c.Targets.selection()
	if err != nil {
		return err
	}
	if c.Drift {
		return acceptDrift(ctx, e, selection)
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

func acceptDrift(ctx context.Context, e *env, selection fleet.Selection) error {
	names, err := admin.AcceptDrift.Do(ctx, e.server, admin.DriftRequest{Selection: selection})
	if err == nil && len(names) == 0 {
		fmt.Fprintln(e.stdout, "There is no drift to accept.")
	}
	for _, name := range names {
		fmt.Fprintf(e.stdout, "%s: drift accepted\n", name)
	}
	return err
}
