package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/bmc"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/site"
)

var errBMCDoubt = errors.New("nothing was done, since this error may hide whose BMC is whose; `rackwake check` shows every problem")

// listed selects machines from the site's files, with no server.
func (e *env) listed(selection fleet.Selection) ([]*site.Machine, error) {
	s := site.Load(e.dirs)
	if doubt := s.BMCDoubt(); doubt != nil {
		fmt.Fprintln(e.stderr, doubt)
		return nil, errBMCDoubt
	}
	otherRole := func(m *site.Machine) bool { return selection.Role != "" && m.Role != selection.Role }
	var machines []*site.Machine
	if len(selection.Names) == 0 {
		machines = slices.DeleteFunc(slices.Clone(s.Machines), otherRole)
	}
	chosen := map[*site.Machine]bool{}
	for _, name := range selection.Names {
		m, err := s.Find(name)
		if err != nil {
			e.report(s.Problems.Errors())
			return nil, err
		}
		if otherRole(m) {
			return nil, fmt.Errorf("%s is a %s; leave out its name or --role", m.Name, m.Role)
		}
		if !chosen[m] {
			chosen[m], machines = true, append(machines, m)
		}
	}
	if len(machines) == 0 {
		e.report(s.Problems.Errors())
		return nil, errors.New("no such machine is listed; add it to a cluster file in groups/")
	}
	return machines, nil
}

// listedAlike is listed for an operator who means the server's machines. Their BMCs come
// from this host's files, which may be another site's with the same names.
func (e *env) listedAlike(ctx context.Context, selection fleet.Selection) ([]*site.Machine, error) {
	status, err := admin.Status.Do(ctx, e.server, selection)
	if err != nil {
		return nil, err
	}
	machines, err := e.listed(selection)
	if errors.Is(err, errBMCDoubt) {
		return nil, err
	}
	if !slices.EqualFunc(status.Rows, machines, func(r fleet.Row, m *site.Machine) bool { return r.Name == m.Name && r.MAC == m.MACs[0] }) {
		return nil, fmt.Errorf("nothing was changed, since the server lists other machines than --data-path %s does, where BMCs are read; give its site, or a copy of it", e.dirs.Data)
	}
	return machines, err
}

func (e *env) bmcs(machines []*site.Machine) []bmc.Target {
	bmcs := make([]bmc.Target, len(machines))
	for i, m := range machines {
		bmcs[i] = bmc.NewTarget(m, e.dirs, os.Getenv)
	}
	return bmcs
}
