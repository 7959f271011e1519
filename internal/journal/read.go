package journal

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	pageSize = 256
	mend     = "stop the servers, take `rackwake backup` on the one that was furthest, and give that to `rackwake restore --etcd`"
)

// ErrEmpty is in the error for a place in etcd that has no journal.
var ErrEmpty = errors.New("there is no ledger")

var errBroken = errors.New("lacks changes that it once had")

// Head returns the position of the last entry, which is zero if there is no journal.
func (j *Journal) Head(ctx context.Context) (Position, error) {
	reply, err := j.do(ctx, clientv3.OpGet(j.headKey()))
	if err != nil {
		return Position{}, err
	}
	return decode[Position](reply.Get(), 0)
}

// After returns some of the entries that follow a position, and whether they are all. It
// refuses a chain that is for other keys, or that has lost what led to the position: a
// wipe that was permitted then may have been carried out since.
func (j *Journal) After(ctx context.Context, from Position, keys string) (entries []Entry, all bool, err error) {
	page := clientv3.OpGet(j.entryKey(from.Seq+1), clientv3.WithRange(j.entriesEnd()), clientv3.WithLimit(pageSize))
	reply, err := j.do(ctx, clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpGet(j.headKey()), page, clientv3.OpGet(j.brokenKey())}, nil))
	if err != nil {
		return nil, false, err
	}
	switch head, err := decode[Position](result(reply, 0), 0); {
	case err != nil:
		return nil, false, err
	case head == Position{}:
		return nil, false, fmt.Errorf("%w at %s; correct --etcd and --etcd-prefix or, if etcd has lost it, %s", ErrEmpty, j, mend)
	case head.Keys != keys:
		return nil, false, fmt.Errorf("the ledger at %s is for other keys; copy keys.json from one of its servers, or give this site its own --etcd-prefix", j)
	case from != Position{} && head.Origin != from.Origin && head.Restored > from.Restored:
		return j.After(ctx, Position{}, keys)
	default:
		entries, err = j.chain(ctx, result(reply, 1), reply.Txn().Header.Revision, from, head)
		if marked := len(result(reply, 2).Kvs) > 0; errors.Is(err, errBroken) {
			// A server with an older copy cannot tell. One with another chain has no say.
			if !marked && head.Origin == from.Origin {
				_, _ = j.do(ctx, clientv3.OpPut(j.brokenKey(), "")) // the next call tries again
			}
			return nil, false, fmt.Errorf("the ledger at %s %w, as when etcd is put back from a snapshot; this server's copy has %d entries; %s", j, err, from.Seq, mend)
		} else if marked {
			return nil, false, fmt.Errorf("another server has found that the ledger at %s %w; its log says what to do", j, errBroken)
		}
		return entries, !result(reply, 1).More, err
	}
}

// chain returns a page's entries, if they lead from one position towards the head.
func (j *Journal) chain(ctx context.Context, page *clientv3.GetResponse, revision int64, last, head Position) ([]Entry, error) {
	var entries []Entry
	for i := range page.Kvs {
		e, err := decode[Entry](page, i)
		if err != nil {
			return nil, err
		}
		folded := e.Whole && (last == Position{} || e.Origin == last.Origin && e.Seq > last.Seq+1)
		if !folded && (e.Parent != last.ID || e.Origin != last.Origin) {
			return nil, errBroken
		}
		if err := j.gather(ctx, &e, revision); err != nil {
			return nil, err
		}
		entries, last = append(entries, e), e.Position
	}
	if !page.More && last != head {
		return nil, errBroken
	}
	return entries, nil
}
