package fleet

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/durable"
	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// stateFiles are what a backup holds, in the order in which they are put in place.
// With the keys last, a server refuses to start on a restore that was cut short.
var stateFiles = []string{ledgerFile, site.ArchiveDir, keysFile}

// Restored is the outcome of a restore.
type Restored struct {
	Records int
	// Replaced is the folder that holds the state that was there, if there was any.
	Replaced string
}

// Restore puts a backup in a state directory that no server has open. If there is
// state already, it is moved aside once the backup is checked and agree returns nil.
func Restore(state string, backup io.Reader, now time.Time, agree func() error) (Restored, error) {
	var restored Restored
	if err := prepareState(state); err != nil {
		return restored, err
	}
	release, err := ledger.Reserve(filepath.Join(state, ledgerFile))
	if err != nil {
		return restored, err
	}
	defer release()
	fresh, err := os.MkdirTemp(state, ".restore-")
	if err != nil {
		return restored, err
	}
	defer os.RemoveAll(fresh)

	if err = unpack(backup, fresh); err == nil {
		restored.Records, err = distrust(fresh, now)
	}
	if err != nil {
		reason := strings.ReplaceAll(err.Error(), fresh+"/", "")
		return restored, fmt.Errorf("nothing was changed, since this is not a whole backup that this release can read (%s)", reason)
	}

	if slices.ContainsFunc(stateFiles, func(name string) bool { _, err := os.Lstat(filepath.Join(state, name)); return err == nil }) {
		if err := agree(); err != nil {
			return restored, err
		}
		if restored.Replaced, err = os.MkdirTemp(state, "replaced-"+now.UTC().Format("20060102-150405-")); err != nil {
			return restored, err
		}
		if err := move(slices.Backward(stateFiles), state, restored.Replaced); err != nil {
			return restored, err
		}
	}
	return restored, move(slices.All(stateFiles), fresh, state)
}

func move(names iter.Seq2[int, string], from, to string) error {
	for _, name := range names {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.SyncDir(to)
}

func unpack(backup io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	packed, err := gzip.NewReader(backup)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, packed) // gzip's checksum comes last
			return err
		} else if err != nil {
			return err
		}
		if err := unpackEntry(root, header, archive); err != nil {
			return err
		}
	}
}

func unpackEntry(root *os.Root, header *tar.Header, contents io.Reader) error {
	top, rest, _ := strings.Cut(header.Name, "/")
	switch {
	case !slices.Contains(stateFiles, top):
		return fmt.Errorf("it holds %q", header.Name)
	case header.Typeflag == tar.TypeDir:
		return root.Mkdir(header.Name, 0o700)
	case header.Typeflag == tar.TypeSymlink && rest != "":
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Sync(), file.Close())
}

// distrust checks an unpacked backup, and takes out what may have been overtaken
// since: a disk that was to be wiped, or whose install had stopped, may now hold a
// system, and a node that was to be removed may now be its successor. It returns the number of records.
func distrust(dir string, now time.Time) (int, error) {
	for _, name := range []string{ledgerFile, keysFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			return 0, fmt.Errorf("it has no %s", name)
		}
	}
	if _, err := keyring.Open(filepath.Join(dir, keysFile)); err != nil {
		return 0, err
	}
	l, err := ledger.Open(filepath.Join(dir, ledgerFile))
	if err != nil {
		return 0, err
	}
	var records []ledger.Record
	err = l.Update(func(tx *ledger.Tx) error {
		records = slices.Collect(tx.Records())
		for _, r := range slices.Backward(records) {
			for _, g := range []*ledger.Generation{&r.Generation, r.Previous} {
				if g != nil && installDue(*g) {
					g.Install, g.Failure = ledger.Install{}, ""
				}
			}
			tx.PutRecord(r)
		}
		dropRetirees(tx, tx.AllRetirees())
		tx.AddEvent(ledger.Event{Time: now, Kind: eventRestored, Message: "from a backup; no wipe is permitted"})
		return nil
	})
	return len(records), errors.Join(err, l.Close())
}
