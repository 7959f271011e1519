package cli

import (
	"context"
	"strings"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
)

type reprovisionCommand struct {
	Targets    targets `embed:""`
	NewCluster bool    `xor:"how" help:"Also drop their cluster's secrets and pinned CA hash, so that it is founded again."`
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
	if order.Confirmed, err = admin.Plan.Do(ctx, e.server, order); err != nil {
		return err
	}
	if err := c.Consent.ask(e, question(order)); err != nil {
		return err
	}
	return e.show(admin.Reprovision.Do(ctx, e.server, order))
}

func question(order fleet.Order) string {
	var names, disks []string
	for _, change := range order.Confirmed {
		if names = append(names, change.Name); change.Disk != "" {
			disks = append(disks, string(change.Disk)+" of "+change.Name)
		}
	}
	clauses := []string{"Void the tickets and keys of " + some(names)}
	if disks != nil {
		clauses = append(clauses, "WIPE "+some(disks)+" at the next netboot")
	}
	if order.NewCluster {
		clauses = append(clauses, "give up the cluster with all its data")
	}
	return strings.Join(clauses, ", and ")
}
