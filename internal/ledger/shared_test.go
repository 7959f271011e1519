package ledger_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rackwake/rackwake/internal/journal"
	"github.com/rackwake/rackwake/internal/ledger"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func dial(t *testing.T, c *journal.Config) *journal.Journal {
	t.Helper()
	j, err := journal.Dial(*c)
	OK(t, err)
	t.Cleanup(j.Close)
	return j
}

func connect(t *testing.T, c *journal.Config) *clientv3.Client {
	t.Helper()
	client, err := clientv3.NewFromURLs(c.URLs)
	OK(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// found makes an empty ledger in etcd.
func found(t *testing.T, e *Etcd) *journal.Config {
	t.Helper()
	c := e.NewJournal()
	OK(t, open(t, filepath.Join(t.TempDir(), "first")).Upload(t.Context(), dial(t, c), journal.Position{}, "keys", time.Time{}))
	return c
}

func share(t *testing.T, c *journal.Config, path string) *ledger.Ledger {
	t.Helper()
	l, err := ledger.Share(path, dial(t, c), "keys", path)
	OK(t, err)
	t.Cleanup(func() { OK(t, l.Close()) })
	return l
}

func TestBusyServersLoseNoChange(t *testing.T) {
	t.Parallel()
	c, dir := found(t, StartEtcd(t)), t.TempDir()
	servers := []*ledger.Ledger{share(t, c, dir+"/a"), share(t, c, dir+"/b"), share(t, c, dir+"/c")}
	var all sync.WaitGroup
	for i := range 30 {
		all.Go(func() {
			for range 20 {
				if err := servers[i%3].Update(func(tx *ledger.Tx) error {
					cluster := tx.Cluster("counter")
					cluster.Founding++
					tx.PutCluster("counter", cluster)
					return add(fmt.Sprint(cluster.Founding))(tx)
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	var want []string
	for i := range 600 {
		want = append(want, fmt.Sprint(i+1))
	}
	for _, l := range servers {
		Equal(t, "each counted once, in order", slices.Equal(messages(t, l), want), true)
	}
}

func TestALargeChangeGetsPastABusyServer(t *testing.T) {
	t.Parallel()
	c, dir := found(t, StartEtcd(t)), t.TempDir()
	busy, other := share(t, c, dir+"/a"), share(t, c, dir+"/b")
	var storm sync.WaitGroup
	done := make(chan struct{})
	for range 4 {
		storm.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
				}
				if err := busy.Update(add("storm")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	// Past etcd's limits of 128 writes and 1.5 MiB, even when packed.
	names := make([]string, 3000)
	for i := range names {
		for range 40 {
			names[i] += rand.Text()
		}
	}
	err := other.Update(func(tx *ledger.Tx) error {
		for i, name := range names {
			tx.PutRecord(ledger.Record{ID: ledger.RecordID(fmt.Sprintf("%04d", i)), Name: name})
		}
		return nil
	})
	close(done)
	storm.Wait()
	OK(t, err)
	OK(t, busy.View(func(tx *ledger.Tx) { Equal(t, "records", len(slices.Collect(tx.Records())), len(names)) }))
}

// The turn is longer than one change waits.
func TestTheTurnOfADeadServerRunsOut(t *testing.T) {
	t.Parallel()
	c := found(t, StartEtcd(t))
	l := share(t, c, t.TempDir()+"/a")
	OK(t, dial(t, c).TakeTurn(t.Context(), 11*time.Second, time.Now().Add(time.Minute)))
	Until(t, time.Minute, "a write", func() bool { return l.Update(add("after")) == nil })
	OK(t, l.Trouble())
}

func TestFoldingKeepsAllAndBoundsEtcd(t *testing.T) {
	t.Parallel()
	c, dir := found(t, StartEtcd(t)), t.TempDir()
	writer, away := share(t, c, dir+"/a"), share(t, c, dir+"/b")
	OK(t, writer.Update(func(tx *ledger.Tx) error { tx.PutRecord(ledger.Record{ID: "dropped"}); return nil }))
	OK(t, away.Update(add("0")))
	OK(t, away.Close())
	OK(t, writer.Update(func(tx *ledger.Tx) error { tx.DeleteRecord(ledger.Record{ID: "dropped"}); return nil }))
	for i := range 300 { // more than a page
		OK(t, writer.Update(add(fmt.Sprint(i+1))))
	}
	Equal(t, "a new server's events", len(messages(t, share(t, c, dir+"/c"))), 301)

	writer.FoldEvery(1)
	OK(t, writer.Update(add("last")))
	client := connect(t, c)
	Until(t, time.Minute, "one entry", func() bool {
		reply, err := client.Get(t.Context(), c.Prefix+"/entries/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		return err == nil && reply.Count == 1
	})
	for _, l := range []*ledger.Ledger{share(t, c, dir+"/b"), share(t, c, dir+"/d")} {
		Equal(t, "the same events", slices.Equal(messages(t, l), messages(t, writer)), true)
		OK(t, l.View(func(tx *ledger.Tx) { Equal(t, "records", len(slices.Collect(tx.Records())), 0) }))
	}
}

func TestAnEtcdThatWentBackIsRefused(t *testing.T) {
	t.Parallel()
	e, dir := StartEtcd(t), t.TempDir()
	c := found(t, e)
	e.Kill()
	OK(t, os.CopyFS(dir+"/snapshot", os.DirFS(e.Data)))
	e.Start()
	l := share(t, c, dir+"/a")
	OK(t, l.Update(add("installed")))
	OK(t, l.Close())
	e.Kill()
	OK(t, os.RemoveAll(e.Data))
	OK(t, os.CopyFS(e.Data, os.DirFS(dir+"/snapshot")))
	e.Start()

	// A server that knows no better takes the old chain past this one's place.
	unaware := share(t, c, dir+"/b")
	client := connect(t, c)
	for range 3 {
		_, err := ledger.Share(dir+"/a", dial(t, c), "keys", "a")
		Contains(t, fmt.Sprint(err), "lacks changes that it once had", "has 2 entries", "rackwake restore --etcd")
		Contains(t, fmt.Sprint(unaware.Update(add("other"))), "another server has found")
		_, err = client.Delete(t.Context(), c.Prefix+"/broken")
		OK(t, err)
		Until(t, time.Minute, "the other to go on", func() bool { return unaware.Update(add("other")) == nil })
	}
	_, err := ledger.Share(dir+"/a", dial(t, e.NewJournal()), "keys", "a")
	Contains(t, fmt.Sprint(err), "there is no ledger at")
	another := found(t, e)
	_, err = ledger.Share(dir+"/a", dial(t, another), "keys", "a")
	Contains(t, fmt.Sprint(err), "lacks changes")
	OK(t, share(t, another, dir+"/c").Update(add("a stranger stops no other chain")))

	kept, err := ledger.Detach(dir + "/a")
	OK(t, err)
	Equal(t, "the copy", fmt.Sprint(messages(t, kept)), "[installed]")

	// A restore mends it, even with the head gone and the mark there.
	_, err = client.Txn(t.Context()).Then(clientv3.OpDelete(c.Prefix+"/head"), clientv3.OpPut(c.Prefix+"/broken", "")).Commit()
	OK(t, err)
	OK(t, kept.Upload(t.Context(), dial(t, c), journal.Position{}, "keys", time.Now()))
	OK(t, kept.Close())
	Until(t, time.Minute, "the other to take it", func() bool { return fmt.Sprint(messages(t, unaware)) == "[installed]" })
	OK(t, unaware.Update(add("mended")))
}
