package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/journal"
	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
)

// openShared opens the keys, and the ledger in etcd. The first server of a site makes both.
func (f *Fleet) openShared() (err error) {
	if f.journal, err = journal.Dial(*f.Etcd); err != nil {
		return err
	}
	if err = f.share(); errors.Is(err, fs.ErrNotExist) || errors.Is(err, journal.ErrEmpty) && unfounded(f.Dirs.State) {
		if err = found(context.Background(), f.Dirs.State, f.journal); err == nil {
			err = f.share()
		}
	}
	if err != nil {
		f.journal.Close()
	}
	return err
}

func (f *Fleet) share() (err error) {
	if f.Keys, err = keyring.Open(filepath.Join(f.Dirs.State, keysFile)); err == nil {
		f.ledger, err = ledger.Share(filepath.Join(f.Dirs.State, ledgerFile), f.journal, f.Keys.ID(), f.Name)
	}
	return err
}

// unfounded reports whether a state directory is as found leaves it when etcd refuses.
func unfounded(state string) (blank bool) {
	l, _, err := openState(state)
	return err == nil && errors.Join(l.View(func(tx *ledger.Tx) { blank = tx.Blank() }), l.Close()) == nil && blank
}

func found(ctx context.Context, state string, j *journal.Journal) error {
	if err := unused(ctx, j, state); err != nil {
		return err
	}
	l, keys, err := openState(state)
	if err != nil {
		return err
	}
	if err = l.Upload(ctx, j, journal.Position{}, keys.ID(), time.Time{}); errors.Is(err, journal.ErrBehind) {
		err = fmt.Errorf("another new server was quicker to make the ledger at %s; copy its %s into %s", j, keysFile, state)
	}
	return errors.Join(err, l.Close())
}

// unused refuses a journal that has a ledger, for a state directory that has no keys.
func unused(ctx context.Context, j *journal.Journal, state string) error {
	head, err := j.Head(ctx)
	if err == nil && head != (journal.Position{}) {
		return fmt.Errorf("%s is missing, and the ledger at %s has keys already; copy %[1]s from one of its servers into %[3]s, or give this site its own --etcd-prefix", keysFile, j, state)
	}
	return err
}

// downloadShared copies the ledger in etcd into a directory that has its keys, and refuses
// what openShared would. It writes nothing to etcd.
func downloadShared(ctx context.Context, c journal.Config, state string) error {
	j, err := journal.Dial(c)
	if err != nil {
		return err
	}
	defer j.Close()
	keys, err := keyring.Open(filepath.Join(state, keysFile))
	if errors.Is(err, fs.ErrNotExist) {
		return unused(ctx, j, state)
	} else if err != nil {
		return err
	}
	return ledger.Download(filepath.Join(state, ledgerFile), j, keys.ID())
}

// A destination is a journal that a backup is to go to, with where it ends now.
type destination struct {
	*journal.Journal
	head journal.Position
}

// vacant returns a journal that no server uses.
func vacant(ctx context.Context, j *journal.Journal) (destination, error) {
	running, err := j.Present(ctx)
	if err != nil {
		return destination{}, err
	} else if running != nil {
		return destination{}, fmt.Errorf("the ledger at %s is in use by %s; stop every server first, and allow %s for one that was killed", j, strings.Join(running, " and "), journal.PresenceTime)
	}
	head, err := j.Head(ctx)
	return destination{j, head}, err
}

// take uploads the ledger in a state directory.
func (d destination) take(ctx context.Context, dir string, now time.Time) error {
	l, keys, err := openState(dir)
	if err != nil {
		return err
	}
	if err = l.Upload(ctx, d.Journal, d.head, keys.ID(), now); errors.Is(err, journal.ErrBehind) {
		err = fmt.Errorf("nothing was changed, since %w meanwhile; stop every server first", err)
	}
	return errors.Join(err, l.Close())
}
