package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/problem"
)

type eventsCommand struct {
	Machines []string `arg:"" optional:"" name:"machine" help:"A name, a domain or a MAC."`
	Follow   bool     `help:"Go on printing events as they happen."`
	JSON     bool     `name:"json" help:"Print one JSON object a line."`
}

func (c eventsCommand) Run(ctx context.Context, e *env) error {
	// An event can be committed after a later one was seen, so polls overlap.
	const overlap = 5 * time.Second
	request := admin.EventsRequest{}
	request.Names = c.Machines
	printed := map[ledger.Event]bool{}
	for ; ; time.Sleep(pollInterval) {
		events, err := admin.Events.Do(ctx, e.server, request)
		if err != nil {
			return err
		}
		for _, event := range events {
			if event.Time = event.Time.UTC(); printed[event] {
				continue
			}
			printed[event], request.Since = true, event.Time.Add(-overlap)
			if err := c.print(e, event); err != nil {
				return err
			}
		}
		if !c.Follow {
			return nil
		}
		maps.DeleteFunc(printed, func(event ledger.Event, _ bool) bool { return event.Time.Before(request.Since.Add(-overlap)) })
	}
}

func (c eventsCommand) print(e *env, event ledger.Event) error {
	if c.JSON {
		event.Record = ""
		return json.NewEncoder(e.stdout).Encode(event)
	}
	_, err := fmt.Fprintf(e.stdout, "%s  %-8s  %-13s  %s\n",
		event.Time.Local().Format(time.DateTime), cmp.Or(event.Machine, "-"), event.Kind, problem.Printable(event.Message))
	return err
}
