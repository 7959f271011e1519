package ledger

import (
	"net/netip"
	"time"

	"github.com/rackwake/rackwake/internal/mac"
)

// A Lease ties an address to a NIC. It stays in the ledger after it expires.
type Lease struct {
	Addr netip.Addr `json:"addr"`
	// MAC is zero for an address that a client found in use by someone else.
	MAC mac.Addr `json:"mac,omitzero"`
	// Expires is when the NIC stops using the address unless it renews.
	Expires time.Time `json:"expires"`
	// Pooled is false for a fixed address.
	Pooled bool `json:"pooled,omitempty"`
}

// LeaseAt returns the lease of an address.
func (tx *Tx) LeaseAt(addr netip.Addr) (Lease, bool) {
	return leases.get(tx, addr.String())
}

// LeaseOf returns the lease of a NIC.
func (tx *Tx) LeaseOf(nic mac.Addr) (Lease, bool) {
	addr, ok := lessees.get(tx, nic.String())
	if !ok {
		return Lease{}, false
	}
	return leases.get(tx, addr)
}

// PutLease stores l in place of any lease of its address or of its NIC.
func (tx *Tx) PutLease(l Lease) {
	if old, ok := tx.LeaseAt(l.Addr); ok {
		tx.DeleteLease(old)
	}
	if l.MAC != (mac.Addr{}) {
		if old, ok := tx.LeaseOf(l.MAC); ok {
			tx.DeleteLease(old)
		}
		lessees.put(tx, l.MAC.String(), l.Addr.String())
	}
	leases.put(tx, l.Addr.String(), l)
}

// DeleteLease drops a lease that is in the ledger.
func (tx *Tx) DeleteLease(l Lease) {
	leases.delete(tx, l.Addr.String())
	lessees.delete(tx, l.MAC.String())
}
