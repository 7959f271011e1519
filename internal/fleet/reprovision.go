package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rackwake/rackwake/internal/ledger"
)

// renew starts a generation. Until that begins, the one on the machine is kept.
func (at *moment) renew(r *ledger.Record) {
	if r.Previous == nil {
		r.Previous = new(r.Generation)
	}
	r.Generation = newGeneration(at.now)
}

// Reprovision starts a new generation of machines, which voids their tickets and
// keys, and lifts the guard for the disks that they are listed with now.
func (f *Fleet) Reprovision(o Order) ([]Change, error) {
	var changes []Change
	err := f.change(func(at *moment) *Refusal {
		members, plan, refusal := at.plan(o)
		changes = plan.Changes
		for i, m := range members {
			newCluster := o.NewCluster || m.record.Previous != nil && m.record.Generation.NewCluster
			at.renew(&m.record)
			g := &m.record.Generation
			g.Reprovisioned, g.NewCluster = at.now, newCluster
			if !m.Diskless() {
				g.Install.Permit = ledger.Permit{Disk: string(m.Disk), Until: at.now.Add(permitWindow)}
			}
			at.tx.PutRecord(m.record)
			at.audit(m.record, eventReprovisioned, "%s", changes[i].Text)
		}
		for _, name := range plan.GivesUp {
			if old := at.tx.Cluster(name); old.Before == nil { // otherwise it is new already
				at.tx.PutCluster(name, ledger.Cluster{Founding: old.Founding + 1, Before: &old})
				at.audit(ledger.Record{}, eventNewCluster, "%s has lost its secrets and its pin", name)
			}
		}
		return refusal
	})
	if err == nil {
		f.seen.restart(changes)
	}
	return changes, err
}

// Cancel undoes the reprovision of machines whose new generation has not begun, even
// if their file is broken. It is refused for one that is named and past that point.
func (f *Fleet) Cancel(s Selection) ([]Change, error) {
	var changes, undone []Change
	err := f.change(func(at *moment) *Refusal {
		changes, undone = nil, nil
		machines, refusal := s.In(at.Snapshot)
		for _, machine := range machines {
			if m := at.withRecord(machine); len(s.Names) > 0 && m.pastCancel() {
				return refuse(Conflict, "nothing was changed: %s is %s, so its old generation is gone; let it finish", m.Name, m.record.Generation.State)
			}
		}
		clusters := map[string]bool{}
		for _, machine := range machines {
			m, change := at.withRecord(machine), Change{Name: machine.Name, Text: "no reprovision to cancel"}
			if m.pastCancel() {
				change.Text = fmt.Sprintf("too late to cancel; it is %s", m.record.Generation.State)
			} else if m.cancellable() {
				m.record.Generation, m.record.Previous = *m.record.Previous, nil
				change.Text = fmt.Sprintf("cancelled; it is %s again", m.record.Generation.State)
				at.tx.PutRecord(m.record)
				at.audit(m.record, eventCancelled, "it is %s again", m.record.Generation.State)
				undone, clusters[m.Cluster.Name] = append(undone, change), true
				if seat := at.heldSeat(m.record); seat != nil {
					clusters[seat.Cluster] = true
				}
			}
			changes = append(changes, change)
		}
		for _, name := range slices.Sorted(maps.Keys(clusters)) {
			if before := at.tx.Cluster(name).Before; before != nil {
				changes = append(changes, Change{Name: name, Text: at.bringBack(name, *before)})
			}
		}
		return refusal
	})
	if err == nil {
		f.seen.restart(undone)
	}
	return changes, err
}

func (m member) cancellable() bool {
	return m.record.Previous != nil && !m.record.Generation.Reprovisioned.IsZero()
}

func (m member) pastCancel() bool {
	g := m.record.Generation
	return m.record.Previous == nil && !g.Reprovisioned.IsZero() && g.State != ledger.Armed && g.State != ledger.Ready
}

// bringBack undoes the giving up of a cluster if it can, and says how that went.
func (at *moment) bringBack(name string, before ledger.Cluster) string {
	if c, err := at.Cluster(name); err == nil && len(c.Controllers()) > 0 {
		if m := at.withRecord(c.Machines[0]); m.record.Generation.NewCluster && at.seat(m.record, &m.record.Generation) == nil {
			return "stays given up, since " + m.Name + " is on its way to found it anew"
		}
	}
	if q := at.countQuorum(name, before, nil); !q.holds() {
		return fmt.Sprintf("stays given up, since only %d of its %d controllers are to stay", q.staying, q.voters)
	}
	at.tx.PutCluster(name, before)
	at.audit(ledger.Record{}, eventCancelled, "%s has its secrets and its pin again", name)
	return "has its secrets and its pin again"
}
