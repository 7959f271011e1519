package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
)

type reprovisionCommand struct {
	Targets    targets `embed:""`
	NewCluster bool    `xor:"how" help:"Give their cluster up: drop its secrets and pinned CA hash, so that its first controller founds it again."`
	Cancel     bool    `xor:"how" help:"Undo a reprovision whose install has not begun."`
	Consent    consent `embed:""`
}

func (c reprovisionCommand) Run(ctx context.Context, e *env) error {
	selection, err := c.Targets.selection()
	if err != nil {
		return err
	}
	if c.Cancel {
		return e.show(admin.Cancel.Do(ctx, e.server, selection))
	}
	order := fleet.Order{Selection: selection, NewCluster: c.NewCluster}
	plan, err := admin.Plan.Do(ctx, e.server, order)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(e.stderr, "warning:", warning)
	}
	if err := c.Consent.ask(e, question(plan)); err != nil {
		return err
	}
	order.Confirmed = &plan
	return e.show(admin.Reprovision.Do(ctx, e.server, order))
}

func question(plan fleet.Plan) string {
	var names, disks []string
	for _, change := range plan.Changes {
		if names = append(names, change.Name); change.Disk != "" {
			disks = append(disks, string(change.Disk)+" of "+change.Name)
		}
	}
	clauses := []string{"Void the tickets and keys of " + some(names)}
	if disks != nil {
		clauses = append(clauses, "WIPE "+some(disks)+" at the next netboot")
	}
	if plan.GivesUp != nil {
		clauses = append(clauses, "give up the cluster "+some(plan.GivesUp)+" with all its data")
	}
	return strings.Join(clauses, ", and ")
}
