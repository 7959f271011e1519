package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/site"
)

// Events returns the ledger's events and the steps seen since the server started,
// from a time on, oldest first. A group's machine goes by its MAC.
func (f *Fleet) Events(s Selection, since time.Time) ([]ledger.Event, error) {
	events := []ledger.Event{}
	err := f.ask(func(at *moment) *Refusal {
		machines, refusal := f.withGuests(at, s)
		if refusal != nil {
			return refusal
		}
		records, guests := map[ledger.RecordID]bool{}, map[string]bool{}
		for _, m := range machines {
			if id := at.records[m]; id != "" {
				records[id] = true
			} else {
				guests[m.Name] = true
			}
		}
		for e := range at.tx.Events() {
			if e.Time.Before(since) {
				break
			}
			if len(s.Names) == 0 || records[e.Record] || e.Record == "" && guests[e.Machine] {
				events = append(events, e)
			}
		}
		slices.Reverse(events)
		for _, m := range machines {
			events = append(events, slices.DeleteFunc(f.seen.of(m).events, func(e ledger.Event) bool { return e.Time.Before(since) })...)
		}
		return nil
	})
	slices.SortStableFunc(events, func(a, b ledger.Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

// withGuests is choose with the machines of groups.
func (f *Fleet) withGuests(at *moment, s Selection) ([]*site.Machine, *Refusal) {
	var guests []*site.Machine
	if len(s.Names) == 0 {
		f.seen.Lock()
		guests = slices.Collect(maps.Values(f.seen.guests))
		f.seen.Unlock()
	}
	listed := Selection{Role: s.Role}
	for _, name := range s.Names {
		if nic, err := mac.Parse(name); err == nil && at.Lookup(name) == nil && f.Groups.MightMatch(nic, false) {
			guests = append(guests, f.seen.guest(nic, nil))
		} else {
			listed.Names = append(listed.Names, name)
		}
	}
	if len(s.Names) > 0 && listed.Names == nil {
		return guests, nil
	}
	machines, refusal := listed.In(at.Snapshot)
	return append(machines, guests...), refusal
}
