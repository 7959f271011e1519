package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
)

type reprovisionCommand struct {
	Targets    targets `embed:""`
	NewCluster bool    `help:"Also drop their cluster's secrets and pinned CA hash, so that it is founded again."`
	Yes        bool    `short:"y" help:"Do not ask first."`
}

func (c reprovisionCommand) Run(ctx context.Context, e *env) error {
	selection, err := c.Targets.selection()
	if err != nil {
		return err
	}
	status, err := admin.Status.Do(ctx, e.server, selection)
	if err != nil {
		return err
	}
	// From here on by name, so that what is changed is what was asked about.
	var names []string
	for _, r := range status.Rows {
		names = append(names, r.Name)
	}
	if names == nil {
		return errors.New("there is no such machine; `rackwake status` lists them")
	}
	question := fmt.Sprintf("Void the tickets and keys of %s, and give each a new ticket at its next netboot", some(names))
	if c.NewCluster {
		question += ", and drop the cluster's secrets"
	}
	if !c.Yes && !e.confirm(question) {
		return errors.New("nothing was changed; answer yes, or pass --yes")
	}
	names, err = admin.Reprovision.Do(ctx, e.server, admin.ReprovisionRequest{Selection: fleet.Selection{Names: names}, NewCluster: c.NewCluster})
	for _, name := range names {
		fmt.Fprintf(e.stdout, "%s: armed; waits for a netboot\n", name)
	}
	return err
}

func (e *env) confirm(question string) bool {
	fmt.Fprintf(e.stderr, "%s? [y/N] ", question)
	line, err := bufio.NewReader(e.stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(e.stderr)
	}
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}
