package export

import (
	"strings"

	"github.com/rackwake/rackwake/internal/site"
)

var roles = []site.Role{site.Controller, site.Worker}

// Ansible returns an inventory in YAML. Every value is quoted: Ansible would read a
// name such as "no" or "010" as something else, and some MACs as numbers.
func (inv Inventory) Ansible() *Result {
	r := &Result{}
	r.line("# From `rackwake export ansible`. Fedora CoreOS has no Python: until you install it,")
	r.line("# set `gather_facts: false`, and use only the modules raw and script.")
	names := inv.ansibleNames(r)
	byRole := map[site.Role][]string{}
	for _, c := range inv.Clusters {
		r.line("%q:\n  vars:\n    ansible_user: %q\n    rackwake_cluster: %q\n  children:", names.clusters[c], user, c.Name)
		for _, role := range roles {
			group := names.group(names.clusters[c]+"_"+string(role)+"s", r)
			byRole[role] = append(byRole[role], group)
			r.line("    %q:\n      vars:\n        rackwake_role: %q\n      hosts:", group, role)
			for _, m := range c.Machines {
				if m.Role == role {
					r.line("        %q: {ansible_host: %q, rackwake_domain: %q, rackwake_mac: %q}", names.hosts[m], inv.target(m), m.Domain, m.MACs[0])
				}
			}
		}
	}
	for _, role := range roles {
		r.line("%q:\n  children:", names.roles[role])
		for _, group := range byRole[role] {
			r.line("    %q:", group)
		}
	}
	return r
}

// ansibleNames are all different: a pattern that names both a host and a group finds
// only one of them.
type ansibleNames struct {
	taken    map[string]bool
	hosts    map[*site.Machine]string
	roles    map[site.Role]string
	clusters map[*site.Cluster]string
}

func (inv Inventory) ansibleNames(r *Result) ansibleNames {
	n := ansibleNames{map[string]bool{"all": true, "ungrouped": true}, map[*site.Machine]string{}, map[site.Role]string{}, map[*site.Cluster]string{}}
	var reserved []*site.Machine
	for _, m := range inv.Machines {
		if n.taken[m.Name] {
			reserved = append(reserved, m)
		}
		n.taken[m.Name], n.hosts[m] = true, m.Name
	}
	for _, m := range reserved {
		n.hosts[m] = n.free(m.Name)
		r.note("Ansible has a group %s, so that machine is called %s", m.Name, n.hosts[m])
	}
	for _, role := range roles {
		n.roles[role] = n.group(string(role)+"s", r)
	}
	// A cluster whose name is fit for a group keeps it, whichever file comes first.
	for _, fit := range []bool{true, false} {
		for _, c := range inv.Clusters {
			if name := groupName(c.Name); (name == c.Name) == fit {
				n.clusters[c] = n.group(name, r)
			}
		}
	}
	return n
}

// groupName makes a name an identifier, as Ansible wants of a group.
func groupName(name string) string {
	if name = strings.NewReplacer("-", "_", ".", "_").Replace(name); name[0] <= '9' {
		return "_" + name
	}
	return name
}

func (n ansibleNames) group(wanted string, r *Result) string {
	name := n.free(wanted)
	if name != wanted {
		r.note("the name %s is taken, so that group is called %s", wanted, name)
	}
	return name
}

func (n ansibleNames) free(name string) string {
	for n.taken[name] {
		name += "_"
	}
	n.taken[name] = true
	return name
}
