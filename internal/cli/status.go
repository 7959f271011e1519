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
	Unknown  bool     `help:"List the unlisted machines that have tried to netboot, each with an entry to paste."`
}

func (c statusCommand) Run(ctx context.Context, e *env) error {
	if !c.Unknown {
		return watch(ctx, e, c.Watch, admin.Status, c.Machines.selection(), func(status fleet.Status) error {
			if e.report(status.Errors); c.JSON {
				return json.NewEncoder(e.stdout).Encode(status.Rows)
			}
			return printTable(e.stdout, status.Rows)
		})
	}
	if len(c.Machines.Names) > 0 || c.Machines.Role != "" {
		return usagef("--unknown lists machines that have no name or role yet; leave those out")
	}
	return watch(ctx, e, c.Watch, admin.Strangers, struct{}{}, func(strangers []fleet.Stranger) error {
		if c.JSON {
			return json.NewEncoder(e.stdout).Encode(strangers)
		}
		return printStrangers(e.stdout, strangers)
	})
}

// watch shows the answer to a call, and if again is true, each change of it.
func watch[In, Out any](ctx context.Context, e *env, again bool, call admin.Call[In, Out], in In, show func(Out) error) error {
	for shown := (*Out)(nil); ; time.Sleep(pollInterval) {
		out, err := call.Do(ctx, e.server, in)
		if err == nil && !reflect.DeepEqual(&out, shown) {
			shown, err = &out, show(out)
		}
		if err != nil || !again {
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
