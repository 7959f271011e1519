package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// partSize keeps each request well under the 1.5 MiB that etcd takes by default.
	partSize = 512 << 10
	// inlineSize keeps a page of entries small.
	inlineSize = 64 << 10
)

// A Position names an entry. The zero value is before any journal. Writers compare its JSON,
// so a new field must be left out while it is zero.
type Position struct {
	// Origin names the chain. Restored is zero for the first, and greater for each that
	// an operator has put in place of another.
	Origin   string `json:"origin"`
	Restored int64  `json:"restored,omitempty"`
	// Keys names those that its servers must have.
	Keys string `json:"keys"`
	Seq  uint64 `json:"seq"`
	ID   string `json:"id"`
}

// An Entry is one link of the chain.
type Entry struct {
	Position
	Parent string `json:"parent,omitempty"`
	// Whole says that Data stands for all earlier entries too, which are gone.
	Whole bool   `json:"whole,omitempty"`
	Data  []byte `json:"data,omitempty"`
	// Stage and Parts say where Data is, if it is large.
	Stage string `json:"stage,omitempty"`
	Parts int    `json:"parts,omitempty"`
}

func encode[T Position | Entry | turn](value T) string {
	text, _ := json.Marshal(value) // it has nothing that can fail
	return string(text)
}

// decode returns the value of a reply's key at i, or zero if it has no such key.
func decode[T Position | Entry | turn](reply *clientv3.GetResponse, i int) (value T, err error) {
	if i < len(reply.Kvs) {
		if err = json.Unmarshal(reply.Kvs[i].Value, &value); err != nil {
			err = fmt.Errorf("the key %s in etcd is damaged (%w); delete it, %s", reply.Kvs[i].Key, err, mend)
		}
	}
	return value, err
}

func (j *Journal) headKey() string            { return j.key("head") }
func (j *Journal) brokenKey() string          { return j.key("broken") }
func (j *Journal) entriesEnd() string         { return clientv3.GetPrefixRangeEnd(j.key("entries/")) }
func (j *Journal) entryKey(seq uint64) string { return j.key("entries/%020d", seq) }
func (j *Journal) partsKey(seq uint64) string { return j.key("parts/%020d/", seq) }

func (j *Journal) partKey(e Entry, n int) string {
	return fmt.Sprint(j.partsKey(e.Seq), e.Stage, "/", n)
}

// stage moves large data to keys of its own. They count for nothing until an entry
// names them, so an entry of any size is written in one step.
func (j *Journal) stage(ctx context.Context, e *Entry) error {
	if len(e.Data) <= inlineSize {
		return nil
	}
	e.Stage = rand.Text()
	for part := range slices.Chunk(e.Data, partSize) {
		if _, err := j.do(ctx, clientv3.OpPut(j.partKey(*e, e.Parts), string(part))); err != nil {
			return err
		}
		e.Parts++
	}
	e.Data = nil
	return nil
}

// gather reverses stage, as of the revision at which e was read.
func (j *Journal) gather(ctx context.Context, e *Entry, revision int64) error {
	for n := range e.Parts {
		reply, err := j.do(ctx, clientv3.OpGet(j.partKey(*e, n), clientv3.WithRev(revision)))
		if err != nil {
			return err
		} else if len(reply.Get().Kvs) == 0 {
			return fmt.Errorf("the key %s in etcd is missing; %s", j.partKey(*e, n), mend)
		}
		e.Data = append(e.Data, reply.Get().Kvs[0].Value...)
	}
	return nil
}
