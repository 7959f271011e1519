package fleet

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/rackwake/rackwake/internal/ledger"
)

// A Retiree is a generation whose reinstall has begun, as a controller is told of it.
type Retiree struct {
	Generation ledger.GenerationID `json:"generation"`
	Name       string              `json:"name"`
	// Node is the host name that it joined under.
	Node    string     `json:"node"`
	Role    string     `json:"role"`
	Address netip.Addr `json:"address,omitzero"`
}

// retirePrevious passes the point of no return: what the machine ran before m's
// generation is gone from it, and is to leave its cluster. The caller stores m's record.
func (at *moment) retirePrevious(m *member) {
	r, g := &m.record, &m.record.Generation
	s := cmp.Or(g.Forgotten, at.seat(*r, r.Previous))
	if r.Previous != nil {
		g.Replaces = r.Previous.Replaces
	}
	if r.Previous, g.Forgotten = nil, nil; s == nil || at.occupant(*r, s.Node) != nil {
		return
	}
	g.Replaces = s.Node
	// If an earlier one still holds the node, this one has waited for it all its life.
	if earlier, held := at.tx.Retiree(s.Node); !held || earlier.Founding != s.Founding {
		at.tx.PutRetiree(*s)
		at.audit(*r, eventRetired, "%s is to leave %s", s.Domain, s.Cluster)
	}
}

// dropRetirees sees to it that no controller removes them.
func dropRetirees(tx *ledger.Tx, retirees iter.Seq[ledger.Seat]) {
	for _, s := range slices.Collect(retirees) {
		tx.DeleteRetiree(s.Node)
	}
}

// settleIn drops the retirees that a machine, now ready, has taken the place of.
func (at *moment) settleIn(m member) {
	g := m.record.Generation
	at.tx.DeleteRetiree(at.node(m.record, g.Claim))
	if s, held := at.tx.Retiree(g.Replaces); held && s.Record == m.record.ID && s.Cluster == g.Claim.Cluster {
		at.tx.DeleteRetiree(s.Node)
	}
}

// retiring reports whether a controller has yet to remove a node that is in the way
// of a claimed machine.
func (at *moment) retiring(m member, c ledger.Cluster) bool {
	g := m.record.Generation
	for _, node := range []ledger.Node{at.node(m.record, g.Claim), g.Replaces} {
		if r, held := at.tx.Retiree(node); held && r.Cluster == m.Cluster.Name && r.Founding == c.Founding {
			return len(m.Cluster.Controllers()) > 0 // nobody else would remove it
		}
	}
	return false
}

// Retired returns what the caller, a controller, is to remove from its cluster.
func (f *Fleet) Retired(caller Caller) ([]Retiree, error) {
	var list []Retiree
	err := f.asController(caller, func(at *moment, m member) *Refusal {
		list = []Retiree{}
		for r := range at.tx.Retirees(m.Cluster.Name) {
			if r.Founding == m.record.Generation.Claim.Founding {
				list = append(list, Retiree{r.Generation, r.Name, r.Domain, r.Role, r.Address})
			}
		}
		return nil
	})
	return list, err
}

// Removed takes a controller's word that a retiree has left its cluster.
func (f *Fleet) Removed(caller Caller, generation ledger.GenerationID) error {
	return f.asController(caller, func(at *moment, m member) *Refusal {
		for r := range at.tx.Retirees(m.Cluster.Name) {
			if r.Generation == generation {
				at.tx.DeleteRetiree(r.Node)
				at.audit(ledger.Record{ID: r.Record, Name: r.Name}, eventRemoved, "%s, from %s by %s", r.Domain, r.Cluster, m.Name)
				break
			}
		}
		return nil
	})
}
