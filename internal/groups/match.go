package groups

import (
	"maps"
	"slices"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

// A Match is the group that a request gets.
type Match struct {
	Group Group
	group *group
	store *Store
}

// Caution is what the rest of the site has to say about a request.
type Caution struct {
	// OnlyByMAC leaves out the groups that do not name the request's MAC.
	OnlyByMAC bool
	// Unread is the error of another file that may list the machine, or nil.
	Unread *problem.Problem
}

// Select returns the group for labels. The error is Broken, or wraps ErrNotFound.
func (s *Store) Select(labels Labels, c Caution) (*Match, error) {
	s.catchUp()
	found, unread := s.candidates(labels, c)
	if len(found) > 0 && s.edited(found[0].file) {
		found, unread = s.candidates(labels, c)
	}
	switch {
	case len(found) == 0 && unread == nil:
		return nil, notFound("no group matches the labels %s", problem.Quote(labels.Encode()))
	case len(found) == 0:
		return nil, Broken{*unread} // that may be its group
	case unread == nil:
		unread = c.Unread
	}
	winner := found[0]
	if unread != nil && !winner.namesMachine() {
		held := *unread
		held.Message += " (until then " + winner.file + " is suspended, since it selects by neither MAC nor UUID)"
		return nil, Broken{held}
	}
	for _, other := range found[1:] {
		if err := s.verdict(winner.clash(other)); err != nil {
			return nil, err
		}
	}
	return &Match{winner.Group, winner, s}, nil
}

// candidates returns the groups that match, and the error of a file that might.
func (s *Store) candidates(labels Labels, c Caution) ([]*group, *problem.Problem) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	found := slices.DeleteFunc(s.index.matches(labels), func(g *group) bool { return c.OnlyByMAC && !g.namesMAC() })
	if len(s.unread) == 0 {
		return found, nil
	}
	return found, &s.entries[slices.Min(slices.Collect(maps.Keys(s.unread)))].problems.Errors()[0]
}

// edited refreshes if a file has changed since it was read, and reports whether it had.
func (s *Store) edited(file string) bool {
	s.mu.RLock()
	e := s.entries[file]
	s.mu.RUnlock()
	if e == nil || site.SameFile(e.info, s.stat(file)) {
		return false
	}
	s.Refresh()
	return true
}

// verdict logs problems, and returns the first error among them, or nil.
func (s *Store) verdict(problems problem.List) error {
	if s.say(problems); problems.Failed() {
		return Broken{problems.Errors().Sorted()[0]}
	}
	return nil
}

// File is the group's, by its path in the site.
func (m *Match) File() string {
	return m.group.file
}

// Profile returns the group's profile.
func (m *Match) Profile() (Profile, error) {
	return m.store.Profile(m.Group.Profile)
}
