package fleet

import (
	"cmp"
	"net/netip"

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

// node is the place that a claim has in its cluster.
func (m member) node(claim *ledger.Claim) ledger.Node {
	return ledger.Node{Cluster: claim.Cluster, Domain: cmp.Or(claim.Domain, m.Domain)}
}

// retirePrevious passes the point of no return: the generation before m's is gone
// from the machine, and is to leave its cluster. The caller stores m's record.
func (at *moment) retirePrevious(m *member) {
	old := m.record.Previous
	if old == nil {
		return
	}
	m.record.Previous, m.record.Generation.Replaces = nil, old.Replaces
	if old.Claim == nil || old.Claim.Delivered.IsZero() {
		return
	}
	node := m.node(old.Claim)
	m.record.Generation.Replaces = node
	// If an earlier one still holds the node, this one has waited for it all its life.
	if earlier, held := at.tx.Retiree(node); held && earlier.Founding == old.Claim.Founding {
		return
	}
	at.tx.PutRetiree(ledger.Retiree{
		Node: node, Record: m.record.ID, Generation: old.ID, Founding: old.Claim.Founding,
		Name: m.Name, Role: old.Claim.Role, Address: old.Claim.From,
	})
	at.audit(m.record, eventRetired, "%s is to leave %s", node.Domain, node.Cluster)
}

// retiring reports whether a controller has yet to remove a node that is in the way
// of a claimed machine.
func (at *moment) retiring(m member, c ledger.Cluster) bool {
	g := m.record.Generation
	for _, node := range []ledger.Node{m.node(g.Claim), g.Replaces} {
		if r, held := at.tx.Retiree(node); held && r.Cluster == m.Cluster.Name && r.Founding == c.Founding {
			return len(m.Cluster.Controllers()) > 0 // nobody else would remove it
		}
	}
	return false
}

// Retired returns what the caller, a controller, is to remove from its cluster.
func (f *Fleet) Retired(caller Caller) ([]Retiree, error) {
	list := []Retiree{}
	err := f.asController(caller, func(at *moment, m member) *Refusal {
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
