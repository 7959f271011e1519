package groups

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

// A Profile says what a group's machines boot, and names their configs.
type Profile struct {
	ID         string `json:"id,omitempty"`
	Name       string `json:"name,omitempty"`
	IgnitionID string `json:"ignition_id,omitempty"`
	CloudID    string `json:"cloud_id,omitempty"`
	GenericID  string `json:"generic_id,omitempty"`
	Boot       Boot   `json:"boot"`
}

// Boot is passed to iPXE and GRUB as it is.
type Boot struct {
	Kernel string   `json:"kernel,omitempty"`
	Initrd []string `json:"initrd,omitempty"`
	Args   []string `json:"args,omitempty"`
}

// A profile is a Profile that was read from a file.
type profile struct {
	Profile
	document
}

func parseProfile(file string, raw []byte) (*profile, problem.List) {
	p := &profile{}
	var problems problem.List
	p.document, problems = decode(file, raw, &p.Profile)
	problems.Add(p.checkKeys("", []string{"id", "name", "ignition_id", "cloud_id", "generic_id", "boot"}))
	problems.Add(p.checkKeys("boot.", []string{"kernel", "initrd", "args"}))
	return p, problems
}

// template returns the name of p's template of a kind. It is empty if there is none.
func (p *profile) template(kind Kind) string {
	return map[Kind]string{Ignition: p.IgnitionID, Generic: p.GenericID, Cloud: p.CloudID}[kind]
}

const profilesDir = "profiles"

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
