package fleet

import (
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/ledger"
)

// entry is what the cluster file says of a machine now.
func (m member) entry() *ledger.Entry {
	return &ledger.Entry{Name: m.Name, Domain: m.Domain, MACs: m.MACs, Disk: string(m.Disk), OSVersion: m.Cluster.OSVersion, Digest: m.Digest()}
}

// misplaced says how a machine has come to be in another cluster or role than it is
// listed in, which only a new generation can follow. It is empty if it has not.
func (m member) misplaced(c ledger.Cluster) string {
	switch claim := m.record.Generation.Claim; {
	case claim == nil:
		return ""
	case claim.Cluster != m.Cluster.Name || claim.Role != string(m.Role):
		return "it claimed as a " + claim.Role + " of " + claim.Cluster + ", and is now listed as a " + string(m.Role) + " of " + m.Cluster.Name +
			"; undo that edit, or run `rackwake reprovision " + m.Name + "`"
	case !claim.Delivered.IsZero() && claim.Founding != c.Founding:
		return "it joined " + claim.Cluster + " before that was started anew; run `rackwake reprovision " + m.Name + "`"
	}
	return ""
}

// edits lists how a machine's entry differs from the one that it was built from.
func (m member) edits() []string {
	then := m.record.Generation.Entry
	if then == nil {
		return nil
	}
	var edits []string
	now := m.entry()
	note := func(key, was, is string) {
		if was != is {
			edits = append(edits, key+" was "+was)
		}
	}
	note("name", then.Name, now.Name)
	note("domain", then.Domain, now.Domain)
	if !sameNICs(then.MACs, now.MACs) {
		note("mac", strings.Trim(fmt.Sprint(then.MACs), "[]"), "")
	}
	if then.Disk == "" && now.Disk != "" {
		edits = append(edits, "it was diskless")
	} else {
		note("install_disk", then.Disk, now.Disk)
	}
	note("os_version", then.OSVersion, now.OSVersion)
	if then.Digest != now.Digest {
		edits = append(edits, "its snippets, profile or settings have changed")
	}
	return edits
}

// drift tells of a machine's edits. It is empty if there are none.
func (m member) drift() string {
	edits := m.edits()
	if edits == nil {
		return ""
	}
	return fmt.Sprintf("since it got its config, %s; `rackwake reprovision %s` builds it anew, and `rackwake approve --drift %[2]s` accepts it as it is", strings.Join(edits, ", "), m.Name)
}

// AcceptDrift takes machines for what their entries say now, and returns the names
// of those that had drifted. Nothing changes on them.
func (f *Fleet) AcceptDrift(s Selection) ([]string, error) {
	var names []string
	err := f.change(func(at *moment) *Refusal {
		members, refusal := at.members(s)
		for _, m := range members {
			if edits := m.edits(); edits != nil {
				m.record.Generation.Entry, names = m.entry(), append(names, m.Name)
				at.tx.PutRecord(m.record)
				at.audit(m.record, eventApproved, "its drift: %s", strings.Join(edits, ", "))
			}
		}
		return refusal
	})
	return names, err
}
