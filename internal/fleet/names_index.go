package fleet

import (
	"log/slog"
	"net/netip"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A nameIndex keeps the cost of a query from growing with the site. It is made once
// for each view.
type nameIndex struct {
	view    *view
	domains map[string]*site.Machine
	apis    map[string]*site.Cluster
	fixed   map[netip.Addr]*site.Machine
	// claimed has the machine that last claimed from an address, as of the event last.
	// It is nil until it is needed.
	claimed map[netip.Addr]*site.Machine
	last    ledger.Event
}

func indexNames(v *view, except []string, log *slog.Logger) *nameIndex {
	x := &nameIndex{view: v, domains: map[string]*site.Machine{}, apis: map[string]*site.Cluster{}, fixed: map[netip.Addr]*site.Machine{}}
	var shared []string
	for _, c := range v.Clusters {
		for _, m := range c.Machines {
			if isHostName(m.Domain) && x.domains[m.Domain] == nil { // a broken machine may repeat one
				x.domains[m.Domain], x.fixed[m.IP] = m, m
			}
		}
		if len(c.Controllers()) == 0 || !isHostName(c.APIName) {
			continue
		}
		if other := x.apis[c.APIName]; other != nil {
			shared = append(shared, c.APIName)
			log.Warn("DNS does not answer for an API's name that two clusters have; change k8s_domain_name in one", "name", c.APIName, "cluster", c.Name, "other", other.Name)
		}
		x.apis[c.APIName] = c
	}
	for _, name := range shared {
		delete(x.apis, name)
	}
	for _, name := range except {
		delete(x.apis, name)
		delete(x.domains, name)
	}
	return x
}

func isHostName(host string) bool {
	_, err := netip.ParseAddr(host)
	return host != "" && err != nil
}

// followClaims brings claimed up to date. The ledger has no index of claims by address,
// but whatever changes one leaves an event.
func (x *nameIndex) followClaims(at *moment) {
	enter := func(m *site.Machine) {
		if m != nil {
			x.claimed[at.withRecord(m).claimedFrom()] = m
		}
	}
	fresh, seen := x.claimed == nil, x.last
	var changed []*site.Machine
	for e := range at.tx.Events() {
		if changed == nil {
			x.last = e
		}
		if fresh || e.Time.Equal(seen.Time) && e.Record == seen.Record && e.Kind == seen.Kind && e.Message == seen.Message {
			break
		}
		changed = append(changed, at.machines[e.Record])
	}
	if fresh {
		x.claimed = map[netip.Addr]*site.Machine{}
		for _, m := range at.Machines {
			enter(m)
		}
	}
	for i := len(changed) - 1; i >= 0; i-- {
		enter(changed[i])
	}
}
