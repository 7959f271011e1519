package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/problem"
)

type explainCommand struct {
	Machine string `arg:"" help:"A name, a domain or a MAC. For a group, also a query such as 'uuid=U&os=installed'."`
}

func (c explainCommand) Run(ctx context.Context, e *env) error {
	facts, err := admin.Explain.Do(ctx, e.server, c.Machine)
	if errors.Is(err, admin.ErrNoServer) {
		s, err := e.find(c.Machine)
		if err != nil {
			return err
		}
		if s.machine == nil {
			facts = fleet.ExplainMatch(s.match, s.query)
		} else {
			facts = append(fleet.ExplainEntry(s.machine), fleet.Fact{Topic: "state", Text: "not known, since no server is running"})
		}
	} else if err != nil {
		return err
	}
	for _, fact := range facts {
		fmt.Fprintf(e.stdout, "%-12s %s\n", fact.Topic, problem.Printable(fact.Text))
	}
	return nil
}
