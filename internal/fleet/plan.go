package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/site"
)

// A Change is what a command did to a machine or a cluster, or would do.
type Change struct {
	Name string `json:"name"`
	// Disk is the one that may be wiped, if any.
	Disk site.Disk `json:"disk,omitempty"`
	Text string    `json:"text"`
}

// An Order asks for new generations.
type Order struct {
	Selection
	// NewCluster gives up each cluster that loses its first controller or its quorum, or
	// that lists no controller. It loses its secrets and its pin, and is founded again.
	NewCluster bool `json:"new_cluster"`
	// Confirmed, unless it is nil, is the plan that the operator agreed to. The order
	// is refused if that is no longer what it would do.
	Confirmed *Plan `json:"confirmed"`
}

// A Plan is what an order would do.
type Plan struct {
	Changes []Change `json:"changes"`
	// GivesUp names clusters.
	GivesUp  []string `json:"gives_up"`
	Warnings []string `json:"warnings"`
	// MACs say which machines the changes' names stand for, since a name can pass to another.
	MACs [][]mac.Addr `json:"macs"`
}

func (p Plan) equal(o Plan) bool {
	return slices.Equal(p.Changes, o.Changes) && slices.Equal(p.GivesUp, o.GivesUp) &&
		slices.Equal(p.Warnings, o.Warnings) && slices.EqualFunc(p.MACs, o.MACs, slices.Equal)
}

// Plan returns what Reprovision would do, or its refusal.
func (f *Fleet) Plan(o Order) (Plan, error) {
	var p Plan
	err := f.ask(func(at *moment) (refusal *Refusal) {
		_, p, refusal = at.plan(o)
		return refusal
	})
	return p, err
}

// A planner works out one order.
type planner struct {
	*moment
	Plan
	newCluster bool
	members    []member
	chosen     map[ledger.RecordID]bool
}

func (at *moment) plan(o Order) ([]member, Plan, *Refusal) {
	members, refusal := at.members(o.Selection)
	if refusal != nil {
		return nil, Plan{}, refusal
	} else if members == nil {
		return nil, Plan{}, refuse(Unlisted, "there is no such machine; `rackwake status` lists them")
	}
	p := &planner{moment: at, newCluster: o.NewCluster, members: members, chosen: map[ledger.RecordID]bool{}}
	for _, m := range members {
		p.chosen[m.record.ID] = true
	}
	for _, step := range []func() string{p.keepQuorums, p.chooseClusters, p.planMachines} {
		if why := step(); why != "" {
			return nil, Plan{}, refuse(Conflict, "nothing was changed: %s", why)
		}
	}
	if o.Confirmed != nil && !o.Confirmed.equal(p.Plan) {
		return nil, Plan{}, refuse(Conflict, "nothing was changed, since the site changed while you were asked, or its machines did; try again")
	}
	return members, p.Plan, nil
}

// keepQuorums, like the other steps, says why the order is refused, if it is.
func (p *planner) keepQuorums() string {
	joined := map[string]bool{}
	for _, m := range p.members {
		if s := p.seat(m.record, &m.record.Generation); s != nil && s.Role == string(site.Controller) {
			joined[s.Cluster] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(joined)) {
		switch q := p.countQuorum(name, p.tx.Cluster(name), p.chosen); {
		case q.leaving != nil && !q.holds() && p.newCluster:
			p.GivesUp = append(p.GivesUp, name)
		case q.leaving != nil && !q.holds():
			slices.Sort(q.leaving)
			return fmt.Sprintf("without %s, %s would have %d of its %d controllers, and needs %d; take one at a time and wait until it is ready, or pass --new-cluster to give the cluster up",
				strings.Join(q.leaving, ", "), name, q.staying, q.voters, q.voters/2+1)
		case 2*q.staying <= q.voters+len(q.joining) && q.joining != nil && !p.newCluster:
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s may be in the etcd of %s already, which would then lose its quorum; if so, remove that member first", strings.Join(q.joining, ", "), name))
		}
	}
	return ""
}

// chooseClusters adds the listed clusters that are given up.
func (p *planner) chooseClusters() string {
	if !p.newCluster {
		return ""
	}
	var spared *site.Cluster
	seen := map[*site.Cluster]bool{}
	for _, m := range p.members {
		c := m.Cluster
		if seen[c] || slices.Contains(p.GivesUp, c.Name) {
			continue
		}
		seen[c] = true
		if len(c.Controllers()) == 0 || p.chosen[p.records[c.Machines[0]]] {
			p.GivesUp = append(p.GivesUp, c.Name)
		} else if !p.tx.Cluster(c.Name).Founded.IsZero() {
			spared = c
		}
	}
	if p.GivesUp == nil && spared != nil {
		return fmt.Sprintf("%s can be started anew only with its first controller; name %s too, or leave out --new-cluster", spared.Name, spared.Machines[0].Name)
	}
	return ""
}

func (p *planner) planMachines() string {
	for _, m := range p.members {
		// The edit that is not in service may be the one that names another disk.
		if fault, stale := p.Stale(m.Cluster); stale && !m.Diskless() {
			return fmt.Sprintf("the file of %s has an error: %s", m.Name, fault)
		}
		if why, by := p.taken(m, ledger.Node{Cluster: m.Cluster.Name, Domain: m.Domain}); why != "" && !p.chosen[by] && !slices.Contains(p.GivesUp, m.Cluster.Name) {
			return why
		}
		if m.founds(p.tx.Cluster(m.Cluster.Name)) && !p.newCluster && !m.record.Generation.NewCluster {
			if s := p.stray(m.Cluster, p.chosen); s != nil {
				return wouldSplit(m, s)
			}
		}
		text := "armed; waits for a netboot"
		if !m.Diskless() {
			text += ", which wipes " + string(m.Disk)
		}
		p.Changes, p.MACs = append(p.Changes, Change{m.Name, m.Disk, text}), append(p.MACs, m.MACs)
	}
	return ""
}
