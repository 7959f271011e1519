package fleet

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A member is a listed machine with its record.
type member struct {
	*site.Machine
	record ledger.Record
	// stale says why the record may be out of date, and is nil if it is not.
	stale error
}

// withRecord looks up a machine's record, which is zero if it has none.
func (at *moment) withRecord(m *site.Machine) member {
	r, _ := at.tx.Record(at.records[m])
	return member{Machine: m, record: r, stale: at.tx.Stale()}
}

// member returns the machine of a record, unless it is unlisted or unfit.
func (at *moment) member(r ledger.Record) (member, *Refusal) {
	m := member{Machine: at.machines[r.ID], record: r}
	if m.Machine == nil {
		return member{}, refuse(Unauthenticated, "the machine is no longer listed; add it to a cluster file in groups/")
	}
	if why := m.unfit(); why != "" {
		return member{}, refuse(NotYet, "%s", why)
	}
	return m, nil
}

// unfit says why nothing can be decided about a machine for now. It is empty if it can.
func (m member) unfit() string {
	if m.Broken != nil {
		return m.Broken.String()
	} else if m.stale != nil {
		return "the server cannot use its ledger; its log says why"
	}
	return m.unrecorded()
}

// unrecorded says so if the ledger lists a machine otherwise than this server does. A
// permit in the record may then be meant for another machine's disk.
func (m member) unrecorded() string {
	if m.record.Name == m.Name && sameNICs(m.record.MACs, m.MACs) {
		return ""
	}
	return fmt.Sprintf("the ledger does not have %s as it is listed at %s, since it cannot be written or another server's site differs; `rackwake status` says which", m.Name, m.Place)
}
