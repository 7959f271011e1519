package fleet

import (
	"cmp"
	"crypto/rand"
	"net/netip"
	"slices"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/metrics"
	"github.com/rackwake/rackwake/internal/site"
)

// maxFormer is how many of its earlier MACs a record keeps.
const maxFormer = 8

// A view is a snapshot in which each machine has found its record. Only a broken
// machine may have none.
type view struct {
	*site.Snapshot
	records  map[*site.Machine]ledger.RecordID
	machines map[ledger.RecordID]*site.Machine
	// fixed has the addresses that are some machine's ip.
	fixed map[netip.Addr]bool
	// recorded has the MACs, past and present, that a record has and no listed machine.
	recorded map[mac.Addr]bool
	loaded   time.Time
}

// adopt takes a snapshot into service.
func (f *Fleet) adopt(s *site.Snapshot) error {
	v := &view{s, map[*site.Machine]ledger.RecordID{}, map[ledger.RecordID]*site.Machine{}, map[netip.Addr]bool{}, map[mac.Addr]bool{}, f.Now()}
	if !f.DropIn {
		if err := f.ledger.Update(func(tx *ledger.Tx) error { v.findRecords(tx); return nil }); err != nil {
			f.Meter.Count(metrics.ReloadFailed)
			return err
		}
	}
	before := f.view.Swap(v)
	f.seen.keepOnly(s)
	if s.Problems.Failed() {
		f.Meter.Count(metrics.ReloadBroken)
	} else {
		f.Meter.Count(metrics.ReloadClean)
	}
	f.logChanges(before.Snapshot, s)
	return nil
}

// findRecords gives each machine its record, or a new one.
func (v *view) findRecords(tx *ledger.Tx) {
	records := slices.Collect(tx.Records())
	found := match(v.Snapshot, records)
	var changed []ledger.Record
	for _, m := range v.Machines {
		v.fixed[m.IP] = true
		r, known := found[m]
		if m.Broken == nil && (r.Name != m.Name || !slices.Equal(r.MACs, m.MACs)) {
			if !known {
				r = ledger.Record{ID: ledger.RecordID(rand.Text()), Generation: newGeneration(v.loaded)}
			}
			if !sameNICs(r.MACs, m.MACs) {
				dropPermits(&r) // it may be another machine, with a disk of its own
				r.Former = slices.DeleteFunc(slices.Concat(r.Former, r.MACs), func(nic mac.Addr) bool { return slices.Contains(m.MACs, nic) })
				r.Former = r.Former[max(0, len(r.Former)-maxFormer):]
			}
			passOnLeases(tx, v.Snapshot, r.MACs, m)
			r.Name, r.MACs, r.Listed = m.Name, m.MACs, v.loaded
			changed = append(changed, r)
		}
		if r.ID != "" {
			v.records[m], v.machines[r.ID] = r.ID, m
		}
	}
	for _, r := range records {
		for _, nic := range slices.Concat(r.MACs, r.Former) {
			if v.ByMAC(nic) == nil {
				v.recorded[nic] = true
			}
		}
	}
	// Within one transaction, bbolt takes quadratic time for keys out of order.
	slices.SortFunc(changed, func(a, b ledger.Record) int { return cmp.Compare(a.ID, b.ID) })
	for _, r := range changed {
		tx.PutRecord(r)
	}
}

func newGeneration(now time.Time) ledger.Generation {
	return ledger.Generation{ID: ledger.GenerationID(rand.Text()), State: ledger.Armed, Since: now}
}

// match gives each machine its record: by MAC and name, then by MAC, then by name.
// Of several that fit, the one listed last wins.
func match(s *site.Snapshot, records []ledger.Record) map[*site.Machine]ledger.Record {
	slices.SortFunc(records, func(a, b ledger.Record) int { return b.Listed.Compare(a.Listed) })
	found, taken := map[*site.Machine]ledger.Record{}, map[ledger.RecordID]bool{}
	give := func(m *site.Machine, r ledger.Record) {
		if _, has := found[m]; m != nil && !has && !taken[r.ID] {
			found[m], taken[r.ID] = r, true
		}
	}
	for _, sameName := range []bool{true, false} {
		for _, r := range records {
			for _, addr := range r.MACs {
				if m := s.ByMAC(addr); !sameName || m == s.ByName(r.Name) {
					give(m, r)
				}
			}
		}
	}
	for _, r := range records {
		give(s.ByName(r.Name), r)
	}
	return found
}

// passOnLeases gives the address of a NIC that was taken out to the one that
// replaced it, since certificates and etcd depend on the address.
func passOnLeases(tx *ledger.Tx, s *site.Snapshot, before []mac.Addr, m *site.Machine) {
	for _, old := range before {
		lease, leased := tx.LeaseOf(old)
		if !leased || s.ByMAC(old) != nil {
			continue
		}
		for _, nic := range m.MACs {
			if _, has := tx.LeaseOf(nic); !has {
				lease.MAC = nic
				tx.PutLease(lease)
				break
			}
		}
	}
}

func sameNICs(a, b []mac.Addr) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(nic mac.Addr) bool { return !slices.Contains(b, nic) })
}
