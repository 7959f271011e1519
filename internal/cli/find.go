package cli

import (
	"cmp"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/site"
)

// A subject is a listed machine, or else a request with its group.
type subject struct {
	machine *site.Machine
	match   *groups.Match
	query   groups.Query
}

// find looks in the files. If there is no such machine, their errors may be why.
func (e *env) find(word string) (subject, error) {
	s := site.Load(e.dirs)
	query, isQuery := fleet.QueryFor(word)
	m, err := s.Find(word)
	if m = cmp.Or(m, s.ByMAC(query.Labels.MAC())); m != nil {
		return subject{machine: m}, nil
	}
	if store := e.groups(); isQuery && store.Len() > 0 {
		match, err := store.Select(query.Labels, groups.Caution{Unread: s.Doubt(query.Labels.MAC())})
		return subject{match: match, query: query}, err
	}
	e.report(s.Problems.Errors())
	return subject{}, err
}
