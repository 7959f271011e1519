package groups

import "github.com/rackwake/rackwake/internal/problem"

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
