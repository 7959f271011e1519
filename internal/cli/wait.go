package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
)

// startupGrace is how long wait gives a server that was started just before it.
const startupGrace = 5 * time.Second

type waitCommand struct {
	Machines machines `embed:""`
	Timeout  duration `default:"20m" help:"When to give up."`
	FailFast bool     `help:"Give up at the first failure, though a machine would try again."`
}

func (c waitCommand) Run(ctx context.Context, e *env) error {
	start, timeout := time.Now(), time.Duration(c.Timeout)
	said := map[string]string{}
	for {
		status, err := admin.Status.Do(ctx, e.server, c.Machines.selection())
		waited := time.Since(start)
		// Once the server has answered, its restart is waited out.
		down := errors.Is(err, admin.ErrNoServer) || errors.Is(err, admin.ErrUnreachable)
		if err != nil && (!down || waited >= timeout || len(said) == 0 && waited >= startupGrace) {
			return err
		}
		if err == nil {
			missing := progress(e, status, said)
			if len(status.Rows) > 0 && len(missing) == 0 {
				e.report(status.Errors) // a broken file may list more machines
				return nil
			}
			if c.FailFast && len(status.Failed) > 0 {
				return giveUp(e, status, missing, some(status.Failed)+" failed; not ready")
			}
			if len(status.Rows) == 0 || waited >= timeout {
				return giveUp(e, status, missing, "not ready after "+timeout.String())
			}
		}
		time.Sleep(min(pollInterval, timeout-waited))
	}
}

// progress prints what has changed, and returns the machines that are not ready.
func progress(e *env, status fleet.Status, said map[string]string) []fleet.Row {
	failed := map[string]bool{}
	for _, name := range status.Failed {
		failed[name] = true
	}
	var missing []fleet.Row
	for _, r := range status.Rows {
		if r.State != ledger.Ready || failed[r.Name] {
			missing = append(missing, r)
		}
		line := string(r.State)
		if r.Problem != "" {
			line += ", " + note(r)
		}
		if said[r.Name] != line {
			said[r.Name] = line
			fmt.Fprintf(e.stdout, "%s: %s\n", r.Name, line)
		}
	}
	return missing
}

func giveUp(e *env, status fleet.Status, missing []fleet.Row, why string) error {
	e.report(status.Errors)
	if len(missing) == 0 {
		return errors.New("there is no such machine to wait for; list it in a cluster file in groups/")
	}
	var names []string
	for _, r := range missing {
		names = append(names, r.Name)
		fmt.Fprintf(e.stderr, "%s is %s, last step %s. %s\n", r.Name, r.State, cmp.Or(r.Step, "none"), note(r))
	}
	return fmt.Errorf("%s: %s", why, some(names))
}
