package groups

import (
	"bytes"
	"cmp"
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
	found := s.candidates(labels, c)
	if len(found) > 0 && s.edited(found[0].file) {
		found = s.candidates(labels, c)
	}
	var winner *group
	if len(found) > 0 {
		winner = found[0]
	}
	if err := s.doubt(labels, winner, c); err != nil {
		return nil, err
	} else if winner == nil {
		return nil, notFound("no group matches the labels %s", problem.Quote(labels.Encode()))
	}
	for _, other := range found[1:] {
		if err := s.verdict(winner.clash(other)); err != nil {
			return nil, err
		}
	}
	return &Match{winner.Group, winner, s}, nil
}

func (s *Store) candidates(labels Labels, c Caution) []*group {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(s.index.matches(labels), func(g *group) bool { return c.OnlyByMAC && !g.namesMAC() })
}

// doubt returns the error of a file that may be meant for a request in place of the
// winner, which is nil if no group matches.
func (s *Store) doubt(labels Labels, winner *group, c Caution) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var unread *problem.Problem
	for _, file := range slices.Sorted(maps.Keys(s.broken)) {
		e, uuid := s.entries[file], labels["uuid"]
		fault := e.problems.Errors()[0]
		if (e.good == nil || e.good != winner) && (slices.Contains(e.nics, labels.MAC()) || uuid != "" && bytes.Contains(e.text, []byte(`"`+uuid))) {
			return Broken{fault}
		} else if e.good == nil {
			unread = cmp.Or(unread, &fault)
		}
	}
	switch held := cmp.Or(unread, c.Unread); {
	case winner == nil && unread != nil:
		return Broken{*unread}
	case winner != nil && held != nil && !winner.namesMachine():
		suspended := *held
		suspended.Message += " (until then " + winner.file + " is suspended, since it selects by neither MAC nor UUID)"
		return Broken{suspended}
	}
	return nil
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

// Broad reports whether the group selects by neither MAC nor UUID.
func (m *Match) Broad() bool {
	return !m.group.namesMachine()
}

// Profile returns the group's profile.
func (m *Match) Profile() (Profile, error) {
	return m.store.Profile(m.Group.Profile)
}
