package groups

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

func groupFile(id string) (string, error) {
	if strings.Contains(id, "/") || site.Ignored(id) {
		return "", invalid("%s would not be read as a group; use an id without a slash that does not start with . # or ~", problem.Quote(id))
	}
	return fileIn(groupsDir, id, ".json")
}

// PutGroup stores a group. Like every write, it is on disk and in service on return.
func (s *Store) PutGroup(g Group) error {
	file, err := groupFile(g.ID)
	if err != nil {
		return err
	}
	if g.Profile == "" {
		return invalid("the group %s has no profile; name one", g.ID)
	}
	var metadata map[string]json.RawMessage
	if len(g.Metadata) > 0 && json.Unmarshal(g.Metadata, &metadata) != nil {
		return invalid("the metadata of the group %s is not a JSON object; send one, or none", g.ID)
	} else if len(metadata) == 0 {
		g.Metadata = nil
	}
	text, err := json.MarshalIndent(g, "", "  ")
	if err != nil {
		return err
	}
	if _, problems := parseGroup(file, text); problems.Failed() {
		return invalid("the group %s: %s", g.ID, problems.Errors()[0].Message)
	}
	return s.changeGroup(file, func() (*entry, error) {
		err := s.write(file, append(text, '\n'))
		return s.readEntry(file, s.stat(file)), err
	})
}

// DeleteGroup succeeds if there is no such group, as the other deletes do.
func (s *Store) DeleteGroup(id string) error {
	file, err := groupFile(id)
	if err != nil {
		return err
	}
	return s.changeGroup(file, func() (*entry, error) { return nil, s.remove(file) })
}

// changeGroup takes the change of one file into service without reading the others.
func (s *Store) changeGroup(file string, change func() (*entry, error)) error {
	s.catchUp()
	s.changing.Lock()
	defer s.changing.Unlock()
	e, err := change()
	if err == nil {
		s.apply(s.stat(groupsDir), map[string]*entry{file: e})
	}
	return err
}

// Group returns the version of a group that is in service.
func (s *Store) Group(id string) (Group, error) {
	file, err := groupFile(id)
	if err != nil {
		return Group{}, err
	}
	s.catchUp()
	s.edited(file)
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch e := s.entries[file]; {
	case e == nil:
		return Group{}, notFound("there is no group %s", id)
	case e.good == nil:
		return Group{}, Broken{e.problems.Errors()[0]}
	default:
		return e.good.Group, nil
	}
}

// Groups returns those in service, in the order of their files.
func (s *Store) Groups() ([]Group, error) {
	s.Refresh()
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.entries[groupsDir]; e != nil {
		return nil, Broken{e.problems[0]}
	}
	var all []Group
	for _, file := range slices.Sorted(maps.Keys(s.entries)) {
		if g := s.entries[file].good; g != nil {
			all = append(all, g.Group)
		}
	}
	return all, nil
}
