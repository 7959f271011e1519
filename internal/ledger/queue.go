package ledger

import (
	"cmp"
	"errors"
	"sync"
)

// A request is a change that waits for its commit.
type request struct {
	change func(*Tx) error
	err    error
	// wake says that the change is done or, if false, that its caller is to commit next.
	wake chan bool
}

// A queue lets the changes that arrive during one commit share the next. A change that
// comes alone waits for nothing, which bbolt's own Batch cannot offer.
type queue struct {
	mu      sync.Mutex
	waiting []*request
	busy    bool
}

// submit returns once change has been through commit, which runs on one goroutine at a time.
func (q *queue) submit(change func(*Tx) error, commit func([]*request) error) error {
	r := &request{change: change, wake: make(chan bool, 1)}
	q.mu.Lock()
	q.waiting = append(q.waiting, r)
	behind := q.busy
	q.busy = true
	q.mu.Unlock()
	if !behind || !<-r.wake {
		q.lead(commit)
	}
	return r.err
}

// lead commits all that waits, and hands over to the first that came meanwhile.
func (q *queue) lead(commit func([]*request) error) {
	q.mu.Lock()
	batch := q.waiting
	q.waiting = nil
	q.mu.Unlock()

	err := errors.New("another request in the same commit met a bug") // unless commit returns
	defer func() {
		q.mu.Lock()
		if q.busy = len(q.waiting) > 0; q.busy {
			q.waiting[0].wake <- false
		}
		q.mu.Unlock()
		for _, r := range batch {
			// Even a refusal may rest on what an earlier change wrote.
			r.err = cmp.Or(err, r.err)
			r.wake <- true
		}
	}()
	err = commit(batch)
}
