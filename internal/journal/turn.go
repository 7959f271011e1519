package journal

import (
	"context"
	"crypto/rand"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A turn asks other servers to append nothing for a while. Without one, a slow change would
// always lose to quick ones. Safety does not rest on it, so it may be taken away at any time.
type turn struct {
	ID     string        `json:"id"`
	Length time.Duration `json:"length"`
}

// longestTurn is how long other servers wait, at most, for one that died in its turn.
const longestTurn = 20 * time.Second

// turns is what a server knows of them. Only the goroutine that appends uses it.
type turns struct {
	// turn is the one that it holds, and awaited the last that it saw another hold.
	turn, awaited turn
	awaitedSince  time.Time
}

func (j *Journal) turnKey() string { return j.key("turn") }

// TakeTurn has other servers' appends fail until this one's next, EndTurn or the end of
// length. It waits for another's turn, but not past giveUp.
func (j *Journal) TakeTurn(ctx context.Context, length time.Duration, giveUp time.Time) error {
	j.EndTurn(ctx)
	own := turn{ID: rand.Text(), Length: min(length, longestTurn)}
	for overdue, start := int64(0), time.Now(); time.Now().Before(giveUp); time.Sleep(min(time.Millisecond+time.Since(start)/4, 100*time.Millisecond)) {
		free := clientv3.Compare(clientv3.ModRevision(j.turnKey()), "<", overdue+1)
		reply, err := j.do(ctx, clientv3.OpTxn([]clientv3.Cmp{free}, []clientv3.Op{clientv3.OpPut(j.turnKey(), encode(own))}, []clientv3.Op{clientv3.OpGet(j.turnKey())}))
		if err != nil {
			return err
		}
		holder := own
		if !reply.Txn().Succeeded {
			holder, _ = decode[turn](result(reply, 0), 0) // a damaged one is over
		}
		switch {
		case holder == own:
			j.turn = own
			return nil
		case holder != j.awaited:
			j.awaited, j.awaitedSince = holder, time.Now()
		case time.Since(j.awaitedSince) > min(holder.Length, longestTurn):
			overdue = result(reply, 0).Kvs[0].ModRevision
		}
	}
	return nil
}

// EndTurn gives up this server's turn, if it has it.
func (j *Journal) EndTurn(ctx context.Context) {
	if j.turn != (turn{}) {
		_, _ = j.do(ctx, clientv3.OpTxn([]clientv3.Cmp{j.mayAppend()}, []clientv3.Op{clientv3.OpDelete(j.turnKey())}, nil)) // otherwise it runs out
		j.turn = turn{}
	}
}

// mayAppend holds if the turn is this server's or, if it asked for none, nobody's.
func (j *Journal) mayAppend() clientv3.Cmp {
	if j.turn == (turn{}) {
		return clientv3.Compare(clientv3.Version(j.turnKey()), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(j.turnKey()), "=", encode(j.turn))
}
