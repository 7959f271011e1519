package fleet

import (
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A quorum counts the controllers of a founded cluster. It goes by what machines
// joined as, not by what they are listed as now.
type quorum struct {
	// voters have been ready, or founded the cluster, and have not been removed from it.
	// staying are those of them that are to go on running.
	voters, staying int
	// leaving names the voters among the chosen, and joining the other controllers among
	// them, which may have become voters without having said so.
	leaving, joining []string
}

func (q quorum) holds() bool {
	return q.voters == 0 || 2*q.staying > q.voters
}

// countQuorum counts the cluster c, as it would be without the chosen machines.
func (at *moment) countQuorum(name string, c ledger.Cluster, chosen map[ledger.RecordID]bool) quorum {
	var q quorum
	controls := func(s *ledger.Seat) bool {
		return s != nil && s.Role == string(site.Controller) && s.Cluster == name && s.Founding == c.Founding && !c.Founded.IsZero()
	}
	votes := func(s *ledger.Seat) bool {
		return controls(s) && (s.Ready || s.Generation == c.Founder.Generation)
	}
	for r := range at.tx.Records() {
		current := at.seat(r, &r.Generation)
		if votes(current) || votes(at.seat(r, r.Previous)) {
			q.voters++
		}
		switch {
		case votes(current) && chosen[r.ID]:
			q.leaving = append(q.leaving, r.Name)
		case votes(current) && at.machines[r.ID] != nil:
			q.staying++
		case controls(current) && chosen[r.ID]:
			q.joining = append(q.joining, r.Name)
		}
	}
	for s := range at.tx.Retirees(name) {
		if votes(&s) {
			q.voters++
		}
	}
	return q
}

// stray returns the seat of a listed controller of a cluster, other than the chosen,
// that is in another founded one, as all are after a rename. It is nil if none is.
func (at *moment) stray(c *site.Cluster, chosen map[ledger.RecordID]bool) *ledger.Seat {
	for _, machine := range c.Controllers() {
		r := at.withRecord(machine).record
		if s := at.seat(r, &r.Generation); s != nil && !chosen[r.ID] && s.Cluster != c.Name && s.Role == string(site.Controller) {
			if other := at.tx.Cluster(s.Cluster); !other.Founded.IsZero() && other.Founding == s.Founding {
				return s
			}
		}
	}
	return nil
}

func wouldSplit(m member, s *ledger.Seat) string {
	return m.Name + " would found " + m.Cluster.Name + " while its fellow controller " + s.Name + " is in " + s.Cluster +
		"; if the cluster was renamed, undo that, and otherwise run `rackwake reprovision --new-cluster " + m.Name + "`"
}
