package journal

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	pageSize = 256
	mend     = "stop the servers, take `rackwake backup` on the one that ran last, and give that to `rackwake restore --etcd`"
)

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
	page := clientv3.OpGet(j.entryKey(from.Seq+1), clientv3.WithRange(clientv3.GetPrefixRangeEnd(j.key("entries/"))), clientv3.WithLimit(pageSize))
	reply, err := j.do(ctx, clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpGet(j.headKey()), page}, nil))
	if err != nil {
		return nil, false, err
	}
	switch head, err := decode[Position](result(reply, 0), 0); {
	case err != nil:
		return nil, false, err
	case head == Position{}:
		return nil, false, fmt.Errorf("there is no ledger at %s; correct --etcd and --etcd-prefix or, if etcd has lost it, %s", j, mend)
	case head.Keys != keys:
		return nil, false, fmt.Errorf("the ledger at %s is for other keys; copy keys.json from one of its servers, or give this site its own --etcd-prefix", j)
	case from != Position{} && head.Origin != from.Origin && head.Restored > from.Restored:
		return j.After(ctx, Position{}, keys)
	default:
		entries, err = j.chain(ctx, result(reply, 1), reply.Txn().Header.Revision, from, head)
		return entries, !result(reply, 1).More, err
	}
}

// chain returns a page's entries, if they lead from one position towards the head.
func (j *Journal) chain(ctx context.Context, page *clientv3.GetResponse, revision int64, last, head Position) ([]Entry, error) {
	broken := fmt.Errorf("the ledger at %s lacks changes that it once had, as when etcd is put back from a snapshot; %s", j, mend)
	var entries []Entry
	for i := range page.Kvs {
		e, err := decode[Entry](page, i)
		if err != nil {
			return nil, err
		}
		folded := e.Whole && (last == Position{} || e.Origin == last.Origin && e.Seq > last.Seq+1)
		if !folded && (e.Parent != last.ID || e.Origin != last.Origin) {
			return nil, broken
		}
		if err := j.gather(ctx, &e, revision); err != nil {
			return nil, err
		}
		entries, last = append(entries, e), e.Position
	}
	if !page.More && last != head {
		return nil, broken
	}
	return entries, nil
}
