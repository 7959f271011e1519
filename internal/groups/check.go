package groups

import (
	"maps"
	"regexp"
	"slices"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

// Check renders all that each group can be asked for, and returns every problem, with
// the overlaps between the groups and a site's machines.
func (s *Store) Check(listed *site.Snapshot) problem.List {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var problems problem.List
	for _, e := range s.entries {
		if problems.Add(e.problems); e.good != nil {
			problems.Add(s.checkGroup(e.good, listed))
		}
	}
	ids, err := s.profileIDs()
	if err != nil {
		problems.Add(unreadable(profilesDir, err))
	}
	for _, id := range ids {
		_, more, err := s.profile(id)
		if problems.Add(more); err != nil {
			problems.Add(unreadable(profilesDir+"/"+id+".json", err))
		}
	}
	return problems.Sorted()
}

func (s *Store) checkGroup(g *group, listed *site.Snapshot) problem.List {
	var problems problem.List
	if m := listed.ByMAC(Labels(g.Selector).MAC()); m != nil {
		problems.Warnf(g.place("selector.mac"), "this is the MAC of %s (%s), and a cluster file wins over any group; remove one of them", m.Name, m.Place)
	}
	for _, other := range s.index.matches(g.Selector) {
		if other.file < g.file && g.clash(other) != nil {
			problems.Add(g.clash(other))
			break
		}
	}
	for _, kind := range Kinds {
		q, guessed := s.sampleQuery(g, kind)
		_, more, _ := s.answer(g, kind, q) // a group need not offer every kind
		for _, p := range more {
			if guessed && !p.Warning {
				p.Warning, p.Message = true, p.Message+" (with made-up values for the request's query)"
			}
			problems = append(problems, p)
		}
	}
	return problems
}

var queryReference = regexp.MustCompile(`\.request\.query\.(\w+)`)

// sampleQuery returns a request that a machine of g might send, and whether it has a
// label whose form only the template's author knows.
func (s *Store) sampleQuery(g *group, kind Kind) (q Query, guessed bool) {
	labels := Labels{
		"uuid": "8a7c3f52-0000-4000-8000-000000000001", macLabel: "52:54:00:00:00:01",
		"domain": "example.com", "hostname": "node1", "serial": "S1", "arch": "x86_64",
	}
	maps.Copy(labels, g.Selector)
	if p, problems, err := s.profile(g.Profile); err == nil && !problems.Failed() && p.template(kind) != "" {
		text, _ := s.Template(kind, p.template(kind)) // answer says why it cannot be read
		for reference := range slices.Values(queryReference.FindAllSubmatch(text, -1)) {
			if _, known := labels[string(reference[1])]; !known {
				labels[string(reference[1])], guessed = "example", true
			}
		}
	}
	return Query{labels.Encode(), labels}, guessed
}
