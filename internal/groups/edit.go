package groups

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

const profilesDir = "profiles"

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

// PutProfile stores a profile, whether or not its templates exist yet.
func (s *Store) PutProfile(p Profile) error {
	if strings.Contains(p.ID, "/") {
		return invalid("%s would not be listed as a profile; use an id without a slash", problem.Quote(p.ID))
	}
	file, err := fileIn(profilesDir, p.ID, ".json")
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return s.write(file, append(text, '\n'))
}

// DeleteProfile drops a profile, whether or not a group names it.
func (s *Store) DeleteProfile(id string) error {
	file, err := fileIn(profilesDir, id, ".json")
	if err != nil {
		return err
	}
	return s.remove(file)
}

// Profile returns the profile that has an id.
func (s *Store) Profile(id string) (Profile, error) {
	p, problems, err := s.profile(id)
	if err = cmp.Or(err, s.verdict(problems)); err != nil {
		return Profile{}, err
	}
	found := p.Profile
	found.ID = cmp.Or(found.ID, id)
	return found, nil
}

func (s *Store) profile(id string) (*profile, problem.List, error) {
	file, err := fileIn(profilesDir, id, ".json")
	if err != nil {
		return nil, nil, err
	}
	raw, err := s.read(file)
	if err != nil {
		return nil, nil, err
	}
	p, problems := parseOnce(&s.profiles, file, raw, parseProfile)
	return p, problems, nil
}

// Profiles returns those that can be read, in the order of their files.
func (s *Store) Profiles() ([]Profile, error) {
	ids, err := s.profileIDs()
	var all []Profile
	for _, id := range ids {
		if p, err := s.Profile(id); err == nil {
			all = append(all, p)
		}
	}
	return all, err
}

func (s *Store) profileIDs() ([]string, error) {
	names, err := os.ReadDir(s.path(profilesDir))
	if missing(err) {
		return nil, nil
	}
	var ids []string
	for _, name := range names {
		if id, is := strings.CutSuffix(name.Name(), ".json"); is && !name.IsDir() && !site.Ignored(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// PutTemplate stores a template as it is, whether or not it renders.
func (s *Store) PutTemplate(kind Kind, name string, text []byte) error {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return err
	}
	return s.write(file, text)
}

// Template returns what PutTemplate stored.
func (s *Store) Template(kind Kind, name string) ([]byte, error) {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return nil, err
	}
	return s.read(file)
}

// DeleteTemplate drops a template, whether or not a profile names it.
func (s *Store) DeleteTemplate(kind Kind, name string) error {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return err
	}
	return s.remove(file)
}
