package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

const (
	// A server writes its own entry anew after seenEvery, and drops another's after serverMemory.
	seenEvery    = 24 * time.Hour
	serverMemory = 30 * 24 * time.Hour
)

// ownEntry returns what other servers are to know of this one, if it serves a snapshot.
// The caller holds the lock for reloading.
func (f *Fleet) ownEntry(s *site.Snapshot) ledger.Server {
	boot, join := []string{f.BootURL}, []string{f.JoinURL}
	for front := range maps.Values(f.Fronts) {
		boot, join = append(boot, front.BootURL), append(join, front.JoinURL)
	}
	slices.Sort(boot[1:])
	slices.Sort(join[1:])
	sum := sha256.New()
	sum.Write(f.digester.Digest(f.Dirs.Data, append(f.loader.Files(), f.Groups.Files()...)))
	// Behind the same broken file, two servers may have different last good versions.
	if s.Problems.Failed() {
		for _, m := range s.Machines {
			fmt.Fprintln(sum, m.Name, m.MACs, m.Disk, m.Role, m.Broken == nil)
		}
	}
	return ledger.Server{Name: f.Name, BootURLs: boot, JoinURLs: join, Site: hex.EncodeToString(sum.Sum(nil)), Seen: f.Now()}
}

// enrolled reports whether the ledger has a server as it is.
func enrolled(tx *ledger.Tx, s ledger.Server) bool {
	kept, _ := tx.Server(s.Name)
	return kept.Site == s.Site && slices.Equal(kept.BootURLs, s.BootURLs) && slices.Equal(kept.JoinURLs, s.JoinURLs) && s.Seen.Sub(kept.Seen) < seenEvery
}

func enrol(tx *ledger.Tx, s ledger.Server) {
	if enrolled(tx, s) {
		return
	}
	tx.PutServer(s)
	for _, other := range slices.Collect(tx.Servers()) {
		if s.Seen.Sub(other.Seen) > serverMemory && !tx.Running(other) {
			tx.DeleteServer(other)
		}
	}
}

// keepInStep tells other servers of this one's site, and follows what they have done to
// the records. The caller holds the lock for reloading.
func (f *Fleet) keepInStep() error {
	if f.journal == nil || f.ledger.Trouble() != nil {
		return nil
	}
	own, inStep := f.ownEntry(f.Site()), false
	err := f.glance(func(at *moment) {
		inStep = enrolled(at.tx, own) && at.listing == at.tx.Listing() && (at.recordedAll || at.disagreement() != "")
	})
	if err != nil || inStep {
		return err
	}
	return f.readopt()
}

// others returns the other servers that are running: those with this one's site, and the rest.
func (at *moment) others() (same, different []string) {
	own, _ := at.tx.Server(at.server)
	for s := range at.tx.Servers() {
		switch {
		case s.Name == at.server || !at.tx.Running(s):
		case s.Site == own.Site:
			same = append(same, s.Name)
		default:
			different = append(different, s.Name)
		}
	}
	return same, different
}

// accompanied reports whether another server is running.
func (at *moment) accompanied() bool {
	same, different := at.others()
	return same != nil || different != nil
}

// disagreement says which servers have another site. It is empty if none has.
func (at *moment) disagreement() string {
	if _, different := at.others(); different != nil {
		return fmt.Sprintf("the site of %s differs from that of %s; give them the same files, or stop one", at.server, strings.Join(different, " and "))
	}
	return ""
}

// otherURLs returns where a machine can ask when this server is away. A server that is
// down now may be back by then.
func (at *moment) otherURLs() (urls []string) {
	for s := range at.tx.Servers() {
		if s.Name != at.server {
			urls = append(urls, s.JoinURLs...)
		}
	}
	return urls
}

// OtherBootURLs is otherURLs for a boot script.
func (f *Fleet) OtherBootURLs() (urls []string) {
	if f.Etcd == nil {
		return nil
	}
	_ = f.glance(func(at *moment) { // a script works without them
		for s := range at.tx.Servers() {
			if s.Name != at.server {
				urls = append(urls, s.BootURLs...)
			}
		}
	})
	return urls
}
