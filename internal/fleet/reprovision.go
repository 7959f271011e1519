package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A Change is what a command did to a machine, or would do.
type Change struct {
	Name string `json:"name"`
	// Disk is the one that may be wiped, if any.
	Disk site.Disk `json:"disk,omitempty"`
	Text string    `json:"text"`
}

// An Order asks for new generations.
type Order struct {
	Selection
	// NewCluster also drops the clusters' secrets and pins, so that they are founded again.
	NewCluster bool `json:"new_cluster"`
	// Confirmed is what Plan returned, and the operator agreed to. If it is not nil,
	// the order is refused unless that is still what it would do.
	Confirmed []Change `json:"confirmed"`
}

// renew starts a generation. Until that begins, the one on the machine is kept.
func (at *moment) renew(r *ledger.Record) {
	if r.Previous == nil {
		r.Previous = new(r.Generation)
	}
	r.Generation = newGeneration(at.now)
}

// Plan returns what Reprovision would do, or its refusal.
func (f *Fleet) Plan(o Order) ([]Change, error) {
	var changes []Change
	err := f.change(func(at *moment) (refusal *Refusal) {
		_, changes, refusal = at.plan(o)
		return refusal
	})
	return changes, err
}

func (at *moment) plan(o Order) ([]member, []Change, *Refusal) {
	members, refusal := at.members(o.Selection)
	switch {
	case refusal != nil:
		return nil, nil, refusal
	case members == nil:
		return nil, nil, refuse(Unlisted, "there is no such machine; `rackwake status` lists them")
	case !o.NewCluster:
		if refusal := at.keepQuorum(members); refusal != nil {
			return nil, nil, refusal
		}
	}
	var changes []Change
	for _, m := range members {
		// The edit that is not in service may be the one that names another disk.
		if fault, stale := at.Stale(m.Cluster); stale && !m.Diskless() {
			return nil, nil, refuse(NotYet, "nothing was changed, since the file of %s has an error: %s", m.Name, fault)
		}
		text := "armed; waits for a netboot"
		if !m.Diskless() {
			text += ", which wipes " + string(m.Disk)
		}
		changes = append(changes, Change{m.Name, m.Disk, text})
	}
	if o.Confirmed != nil && !slices.Equal(o.Confirmed, changes) {
		return nil, nil, refuse(Conflict, "nothing was changed, since the site was edited while you were asked; run the command again")
	}
	return members, changes, nil
}

// Reprovision starts a new generation of machines, which voids their tickets and
// keys, and lifts the guard for the disks that they are listed with now.
func (f *Fleet) Reprovision(o Order) ([]Change, error) {
	var changes []Change
	err := f.change(func(at *moment) (refusal *Refusal) {
		var members []member
		members, changes, refusal = at.plan(o)
		cleared := map[string]bool{}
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
			if name := m.Cluster.Name; o.NewCluster && !cleared[name] {
				cleared[name] = true
				at.startAnew(name)
			}
		}
		return refusal
	})
	if err == nil {
		f.seen.restart(changes)
	}
	return changes, err
}

func (at *moment) startAnew(name string) {
	old := at.tx.Cluster(name)
	if old.Before == nil { // otherwise it is new already
		at.tx.PutCluster(name, ledger.Cluster{Founding: old.Founding + 1, Before: &old})
		at.audit(ledger.Record{}, eventNewCluster, "%s has lost its secrets and its pin", name)
	}
}

// votes reports whether a generation counts towards the quorum of a founded cluster.
// A controller that is still joining does not.
func votes(g *ledger.Generation, name string, c ledger.Cluster) bool {
	return g != nil && g.Claim != nil && g.Claim.Role == string(site.Controller) && g.Claim.Cluster == name &&
		!c.Founded.IsZero() && g.Claim.Founding == c.Founding && (g.State == ledger.Ready || g.ID == c.Founder.Generation)
}

// keepQuorum refuses to take so many controllers that the rest are no majority. It
// goes by what machines joined as, not by what they are listed as now.
func (at *moment) keepQuorum(chosen []member) *Refusal {
	leaving := map[string][]string{}
	var names []string
	for _, m := range chosen {
		if g := m.record.Generation; g.Claim != nil && votes(&g, g.Claim.Cluster, at.tx.Cluster(g.Claim.Cluster)) {
			leaving[g.Claim.Cluster], names = append(leaving[g.Claim.Cluster], m.Name), append(names, g.Claim.Cluster)
		}
	}
	for _, name := range slices.Compact(names) {
		c, voters, staying := at.tx.Cluster(name), 0, -len(leaving[name])
		for r := range at.tx.Records() {
			switch {
			case votes(&r.Generation, name, c) && at.machines[r.ID] != nil:
				voters, staying = voters+1, staying+1
			case votes(&r.Generation, name, c) || votes(r.Previous, name, c):
				voters++
			}
		}
		if 2*staying <= voters {
			return refuse(Conflict, "nothing was changed: without %s, %s would have %d of its %d controllers, and needs %d; take one at a time and wait until it is ready, or pass --new-cluster to give the cluster up",
				strings.Join(leaving[name], ", "), name, staying, voters, voters/2+1)
		}
	}
	return nil
}

// Cancel undoes the reprovision of machines whose new generation has not begun. It
// is refused for a machine that is named and past that point.
func (f *Fleet) Cancel(s Selection) ([]Change, error) {
	var changes, undone []Change
	err := f.change(func(at *moment) *Refusal {
		members, refusal := at.members(s)
		for _, m := range members {
			if len(s.Names) > 0 && m.pastCancel() {
				return refuse(Conflict, "nothing was changed: %s is %s, so its old generation is gone; let it finish", m.Name, m.record.Generation.State)
			}
		}
		var clusters []*site.Cluster
		for _, m := range members {
			change := Change{Name: m.Name, Text: "no reprovision to cancel"}
			if m.pastCancel() {
				change.Text = fmt.Sprintf("too late to cancel; it is %s", m.record.Generation.State)
			} else if m.cancellable() {
				if m.record.Generation.NewCluster && !slices.Contains(clusters, m.Cluster) {
					clusters = append(clusters, m.Cluster)
				}
				m.record.Generation, m.record.Previous = *m.record.Previous, nil
				change.Text = fmt.Sprintf("cancelled; it is %s again", m.record.Generation.State)
				at.tx.PutRecord(m.record)
				at.audit(m.record, eventCancelled, "it is %s again", m.record.Generation.State)
				undone = append(undone, change)
			}
			changes = append(changes, change)
		}
		for _, c := range clusters {
			at.undoNewCluster(c)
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

// undoNewCluster gives a cluster its secrets back, once no controller is on its way
// to the new one.
func (at *moment) undoNewCluster(c *site.Cluster) {
	before := at.tx.Cluster(c.Name).Before
	if before == nil || slices.ContainsFunc(c.Controllers(), func(machine *site.Machine) bool {
		g := at.withRecord(machine).record.Generation
		return g.NewCluster && (g.Claim == nil || g.Claim.Delivered.IsZero())
	}) {
		return
	}
	at.tx.PutCluster(c.Name, *before)
	at.audit(ledger.Record{}, eventCancelled, "%s has its secrets and its pin again", c.Name)
}
