package ledger

import (
	"iter"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rackwake/rackwake/internal/mac"
)

// A RecordID names a machine whatever its name and MACs become.
type RecordID string

// A GenerationID names one life of a machine. It is random.
type GenerationID string

// A KeyHash is the SHA-256, in hex, of the key that a machine made.
type KeyHash string

// A State is how far a generation has come.
type State string

// The states, in order.
const (
	Armed      State = "armed"
	Installing State = "installing"
	Installed  State = "installed"
	Claimed    State = "claimed"
	Ready      State = "ready"
)

// A Record is all that is kept about one machine.
type Record struct {
	ID RecordID `json:"id"`
	// Name and MACs are as last listed, which was at Listed.
	Name   string     `json:"name"`
	MACs   []mac.Addr `json:"macs"`
	Listed time.Time  `json:"listed"`
	// Former are the last few MACs that it had before. One may have been mistyped away.
	Former []mac.Addr `json:"former,omitempty"`

	Generation Generation `json:"generation"`
	// Previous is the generation that the machine still runs, until the new one begins.
	Previous *Generation `json:"previous,omitempty"`
}

// A Generation is what reprovision starts anew.
type Generation struct {
	ID    GenerationID `json:"id"`
	State State        `json:"state"`
	Since time.Time    `json:"since"`
	// Reprovisioned is when the operator started it. It is zero for the first.
	Reprovisioned time.Time `json:"reprovisioned,omitzero"`
	// NewCluster says that the operator started its cluster anew with it.
	NewCluster bool `json:"new_cluster,omitempty"`
	// Replaces is the node that its predecessor was.
	Replaces Node `json:"replaces,omitzero"`
	// Forgotten is the seat that the machine still has, from before its record was dropped.
	Forgotten *Seat `json:"forgotten,omitempty"`
	// Entry is what the cluster file said when the machine got its config.
	Entry   *Entry  `json:"entry,omitempty"`
	Install Install `json:"install,omitzero"`
	// Failure is what the machine last reported, until its next success.
	Failure string `json:"failure,omitempty"`
	Claim   *Claim `json:"claim,omitempty"`
}

// An Entry is what a machine was built from.
type Entry struct {
	Name      string     `json:"name"`
	Domain    string     `json:"domain"`
	Cluster   string     `json:"cluster"`
	Role      string     `json:"role"`
	MACs      []mac.Addr `json:"macs"`
	Disk      string     `json:"disk,omitempty"`
	OSVersion string     `json:"os_version"`
	Digest    string     `json:"digest"`
}

// An Install is how a generation's attempts to get on its disk have gone.
type Install struct {
	Permit Permit `json:"permit,omitzero"`
	// Attempt names the last one that reported, and Running says that it has not ended.
	Attempt  string `json:"attempt,omitempty"`
	Running  bool   `json:"running,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Spared is the disk that the guard refused, and Found what it holds.
	Spared string `json:"spared,omitempty"`
	Found  string `json:"found,omitempty"`
}

// A Permit lifts the guard for one disk. The zero value lifts none.
type Permit struct {
	Disk string `json:"disk"`
	// Until is zero once an install has begun on the disk, and Device then says which
	// one had that name.
	Until  time.Time `json:"until,omitzero"`
	Device string    `json:"device,omitempty"`
}

// A Claim binds a generation to the first key that showed its ticket.
type Claim struct {
	Key KeyHash `json:"key"`
	// Ticket is the generation that its ticket names, if that is an earlier one.
	Ticket GenerationID `json:"ticket,omitempty"`
	// Cluster, Role and Domain are those of the ticket.
	Cluster string     `json:"cluster"`
	Role    string     `json:"role"`
	Domain  string     `json:"domain,omitempty"`
	From    netip.Addr `json:"from,omitzero"`
	// Doubt says why this claim needs approval whatever the cluster file says.
	Doubt    string `json:"doubt,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	// Contests counts other keys' claims. Rival is where the last came from, until
	// the operator has answered it.
	Contests int    `json:"contests,omitempty"`
	Rival    string `json:"rival,omitempty"`
	// Delivered is the time of the first 200, and Founding the cluster's then.
	Delivered time.Time `json:"delivered,omitzero"`
	Founding  int       `json:"founding,omitempty"`
	// Given has the last secrets that it was given, sealed, so that they can be
	// blanked in its reports after they have been replaced.
	Given [][]byte `json:"given,omitempty"`
}

// Record returns the record that has an id.
func (tx *Tx) Record(id RecordID) (Record, bool) {
	if !tx.viewing {
		return records.get(tx, string(id))
	}
	// Finding and decoding it would be most of the cost of a boot script.
	entry, _ := tx.ledger.decoded.Load(id)
	kept, _ := entry.(*decodedRecord)
	commit := int64(tx.bolt.ID())
	if kept != nil && kept.asOf.Load() == commit {
		return kept.Record, true
	}
	data := records.bucket(tx).Get([]byte(id))
	if kept != nil && kept.from == string(data) {
		kept.asOf.Store(commit)
		return kept.Record, true
	}
	r, ok := records.decode(tx, data)
	if ok {
		kept = &decodedRecord{Record: r, from: string(data)}
		kept.asOf.Store(commit)
		tx.ledger.decoded.Store(r.ID, kept)
	}
	return r, ok
}

// A decodedRecord is good for as long as the ledger holds the same text.
type decodedRecord struct {
	Record
	from string
	// asOf is a commit of the file in which it was as it is here.
	asOf atomic.Int64
}

// Records yields every record.
func (tx *Tx) Records() iter.Seq[Record] {
	return records.backward(tx)
}

// Owner returns the record whose current generation is bound to a key.
func (tx *Tx) Owner(key KeyHash) (Record, bool) {
	id, ok := owners.get(tx, string(key))
	if !ok {
		return Record{}, false
	}
	return tx.Record(id)
}

// PutRecord stores r. A key that r no longer has stops being an owner.
func (tx *Tx) PutRecord(r Record) {
	if old, _ := tx.Record(r.ID); old.Generation.Claim != nil {
		owners.delete(tx, string(old.Generation.Claim.Key))
	}
	if claim := r.Generation.Claim; claim != nil {
		owners.put(tx, string(claim.Key), r.ID)
	}
	records.put(tx, string(r.ID), r)
}

// DeleteRecord drops r, and so its key.
func (tx *Tx) DeleteRecord(r Record) {
	if claim := r.Generation.Claim; claim != nil {
		owners.delete(tx, string(claim.Key))
	}
	records.delete(tx, string(r.ID))
	tx.ledger.decoded.Delete(r.ID)
}
