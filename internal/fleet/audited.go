package fleet

import "github.com/rackwake/rackwake/internal/ledger"

// IsAudited reports whether events of a kind go in the ledger. The log leaves none of those out.
func IsAudited(kind ledger.EventKind) bool {
	switch kind {
	case eventLeased, eventDeclined, eventInstalling, eventInstalled, eventSpared, eventClaimed, eventContested,
		eventApproved, eventDelivered, eventPublished, eventReady, eventFailed, eventReprovisioned, eventCancelled,
		eventRetired, eventRemoved, eventForgotten, eventRestored, eventNewCluster:
		return true
	default:
		return false
	}
}
