package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A Caller is who made a request to the TLS listener, by their own account.
type Caller struct {
	Ticket, Key string
	From        netip.Addr
}

// credentials are a caller's, parsed.
type credentials struct {
	key ledger.KeyHash
	// ticket is nil if none was sent.
	ticket *keyring.Ticket
	from   netip.Addr
}

func (f *Fleet) parse(c Caller) (credentials, error) {
	if raw, err := hex.DecodeString(c.Key); err != nil || len(raw) != 32 {
		return credentials{}, refuse(Malformed, "the header Rackwake-Key must be 32 random bytes, as 64 hex digits")
	}
	sum := sha256.Sum256([]byte(strings.ToLower(c.Key)))
	creds := credentials{key: ledger.KeyHash(hex.EncodeToString(sum[:])), from: c.From}
	if c.Ticket == "" {
		return creds, nil
	}
	ticket, err := f.Keys.Verify(c.Ticket)
	switch {
	case err != nil:
		return creds, unsigned()
	case ticket.Scope != keyring.JoinScope:
		return creds, refuse(Unauthenticated, "the ticket is not for joining; send the one in /etc/rackwake/ticket")
	}
	creds.ticket = &ticket
	return creds, nil
}

func unsigned() *Refusal {
	return refuse(Unauthenticated, "this server did not sign the ticket; netboot the machine again for a new one")
}

// fingerprint is the start of a key's hash, as the machine shows it on its console.
func fingerprint(key ledger.KeyHash) string {
	return string(key[0:4] + "-" + key[4:8] + "-" + key[8:12] + "-" + key[12:16] + "-" + key[16:20])
}

// holder returns the machine whose current generation a ticket names.
func (at *moment) holder(t keyring.Ticket) (member, *Refusal) {
	r, _ := at.tx.Record(ledger.RecordID(t.Record))
	if string(r.Generation.ID) != t.Generation {
		return member{}, refuse(Unauthenticated, "the ticket is of an old generation; netboot the machine again for a new one")
	}
	return at.member(r)
}

// owner returns the machine whose generation is bound to the caller's key. The key
// is enough, but a ticket that comes with it must be that generation's.
func (at *moment) owner(c credentials) (member, *Refusal) {
	r, bound := at.tx.Owner(c.key)
	if !bound {
		return member{}, refuse(Unauthenticated, "this key owns no machine; claim a ticket at /v1/join, or after a reprovision netboot the machine again")
	}
	if c.ticket != nil && c.ticket.Generation != string(cmp.Or(r.Generation.Claim.Ticket, r.Generation.ID)) {
		return member{}, refuse(Unauthenticated, "the ticket is not of the generation that this key owns; each machine needs a key of its own")
	}
	return at.member(r)
}

// asOwner runs decide in one transaction, for the machine that the caller owns.
func (f *Fleet) asOwner(caller Caller, decide func(*moment, member) *Refusal) error {
	creds, err := f.parse(caller)
	if err != nil {
		return err
	}
	return f.change(func(at *moment) *Refusal {
		m, refusal := at.owner(creds)
		if refusal != nil {
			return refusal
		}
		return decide(at, m)
	})
}

// asController is asOwner for a controller that is in its cluster.
func (f *Fleet) asController(caller Caller, decide func(*moment, member) *Refusal) error {
	return f.asOwner(caller, func(at *moment, m member) *Refusal {
		claim := m.record.Generation.Claim
		switch why := m.misplaced(at.tx.Cluster(m.Cluster.Name)); {
		case why != "":
			return refuse(Forbidden, "%s", why)
		case m.Role != site.Controller:
			return refuse(Forbidden, "%s is a worker; do this from a controller", m.Name)
		case claim.Delivered.IsZero():
			return refuse(Forbidden, "%s is not in the cluster yet; do this once /v1/join has answered 200", m.Name)
		case claim.From != caller.From:
			claim.From = caller.From
			at.tx.PutRecord(m.record)
		}
		return decide(at, m)
	})
}
