package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/problem"
)

// pollInterval is how often a command that follows the server asks it again.
const pollInterval = 500 * time.Millisecond

type statusCommand struct {
	Machines machines `embed:""`
	JSON     bool     `name:"json" help:"Print a JSON array."`
	Watch    bool     `help:"Print it again each time that it changes."`
}

func (c statusCommand) Run(ctx context.Context, e *env) error {
	var shown fleet.Status
	for ; ; time.Sleep(pollInterval) {
		status, err := admin.Status.Do(ctx, e.server, c.Machines.selection())
		if err != nil {
			return err
		}
		if reflect.DeepEqual(status, shown) {
			continue
		}
		shown = status
		e.report(status.Errors)
		if c.JSON {
			err = json.NewEncoder(e.stdout).Encode(status.Rows)
		} else {
			err = printTable(e.stdout, status.Rows)
		}
		if err != nil || !c.Watch {
			return err
		}
	}
}

func printTable(w io.Writer, rows []fleet.Row) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tCLUSTER\tROLE\tMAC\tIP\tSTATE\tSTEP\tFOR\tNOTE")
	for _, r := range rows {
		ip := "-"
		if r.IP.IsValid() {
			ip = r.IP.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Name, cmp.Or(r.Cluster, "-"), r.Role, r.MAC, ip,
			r.State, cmp.Or(r.Step, "-"), age(time.Since(r.Since)), note(r))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func note(r fleet.Row) string {
	if r.Problem != "" {
		return string(r.Problem) + ": " + problem.Printable(r.Message)
	}
	return problem.Printable(r.Message)
}

func age(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(0, d/time.Second))
}
