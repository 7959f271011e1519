package fleet

import (
	"cmp"
	"fmt"

	"github.com/rackwake/rackwake/internal/ledger"
)

// seat returns the place that a generation of r has in a cluster, or nil.
func (at *moment) seat(r ledger.Record, g *ledger.Generation) *ledger.Seat {
	switch {
	case g == nil:
		return nil
	case g.Claim == nil || g.Claim.Delivered.IsZero():
		return g.Forgotten
	}
	return &ledger.Seat{
		Node: at.node(r, g.Claim), Record: r.ID, Generation: g.ID, Founding: g.Claim.Founding,
		Name: r.Name, Role: g.Claim.Role, Address: g.Claim.From, Ready: g.State == ledger.Ready,
	}
}

// heldSeat returns the seat of the generation that is on r's machine, or nil.
func (at *moment) heldSeat(r ledger.Record) *ledger.Seat {
	return cmp.Or(at.seat(r, &r.Generation), at.seat(r, r.Previous))
}

// node returns where a claim of r joins.
func (at *moment) node(r ledger.Record, claim *ledger.Claim) ledger.Node {
	n := ledger.Node{Cluster: claim.Cluster, Domain: claim.Domain}
	if m := at.machines[r.ID]; n.Domain == "" && m != nil { // format 1 did not keep it
		n.Domain = m.Domain
	}
	return n
}

// occupant returns the seat that another record than r holds at a node, or nil.
func (at *moment) occupant(r ledger.Record, n ledger.Node) *ledger.Seat {
	other, known := at.tx.LastAt(n)
	if !known || other.ID == r.ID {
		return nil
	}
	if s := at.heldSeat(other); s != nil && s.Node == n && s.Founding == at.tx.Cluster(n.Cluster).Founding {
		return s
	}
	return nil
}

// taken says why a machine cannot join at a node, and which listed machine is in
// its way. It is empty if none is.
func (at *moment) taken(m member, n ledger.Node) (why string, by ledger.RecordID) {
	s := at.occupant(m.record, n)
	if s == nil || at.machines[s.Record] == nil {
		return "", ""
	}
	return fmt.Sprintf("%s is still in the cluster as %s, the domain of %s; reprovision %[1]s, or undo the edit that passed the domain on", s.Name, n.Domain, m.Name), s.Record
}
