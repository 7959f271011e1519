package site

import (
	"cmp"

	"github.com/rackwake/rackwake/internal/problem"
)

// BMCDoubt returns an error that may hide which machine a BMC belongs to, or nil.
func (s *Snapshot) BMCDoubt() *problem.Problem {
	return cmp.Or(s.unread, firstError(s.sharedBMCs()))
}

// checkBMCs reports what no one file shows. It reads no password.
func (s *Snapshot) checkBMCs(dirs Dirs) {
	s.Problems.Add(s.sharedBMCs())
	seen := map[FilePath]bool{"": true}
	for _, m := range s.Machines {
		if m.BMC != nil && !seen[m.BMC.PasswordFile] {
			seen[m.BMC.PasswordFile] = true
			if err := m.BMC.passwordServed(dirs); err != nil {
				s.Problems.Errorf(m.BMC.Place, "%v", err)
			}
		}
	}
}

// sharedBMCs finds the machines that take a whole BMC for theirs, though another has a
// system of it. Equal addresses clash as any unique value does.
func (s *Snapshot) sharedBMCs() problem.List {
	named := map[string]*Machine{}
	for _, m := range s.Machines {
		if m.BMC != nil && m.BMC.System != "" {
			named[m.BMC.device()] = m
		}
	}
	var problems problem.List
	for _, m := range s.Machines {
		if m.BMC == nil || m.BMC.System != "" {
			continue
		}
		if other := named[m.BMC.device()]; other != nil {
			problems.Errorf(m.BMC.Place, "%s has the same bmc as %s (%s), and names no system of it; change one, or write redfish://%s/redfish/v1/Systems/ID",
				m.Name, other.Name, other.BMC.Place.From(m.BMC.Place), other.BMC.Authority())
		}
	}
	return problems
}
