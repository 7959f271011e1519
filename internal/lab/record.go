package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

// A Registry is the folder where the labs of `rackwake lab up` keep their records and their files.
type Registry string

// filePrefix starts the name of a lab's record, NAME.json, and of its folder, NAME.DIGITS.
const filePrefix = "rackwake-lab-"

// maxSocketPath is Linux's limit, in bytes.
const maxSocketPath = 107

var (
	namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	labFile     = regexp.MustCompile(`^` + filePrefix + `([a-z0-9][a-z0-9-]*)\.(json|\d+)$`)
)

// A Name tells a lab from the others on its host.
type Name string

// UnmarshalText refuses what would not do in the name of a file.
func (n *Name) UnmarshalText(text []byte) error {
	if len(text) > 0 && !namePattern.Match(text) {
		return errors.New("a lab's name is up to 32 lower-case letters, digits and dashes")
	}
	*n = Name(text)
	return nil
}

// A record is what other commands need to know of a lab. It names no process: the one that
// holds the lab has a lock on the record, and the kernel tells who that is.
type record struct {
	Site, Assets string
	Dir          string
	// DeskThread is the holder's thread in the network namespace for commands.
	DeskThread int
	Libvirt    string
	// Domains are the UUIDs of its machines, each written down before it is made.
	Domains []string
}

func (r Registry) recordPath(name Name) string {
	return filepath.Join(string(r), filePrefix+string(name)+".json")
}

// lock keeps a lab that is being made from being taken for what a crash has left.
func (r Registry) lock() (io.Closer, error) {
	dir, err := os.Open(string(r))
	if err != nil {
		return nil, withSudo(err)
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func withSudo(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; use sudo", err)
	}
	return err
}

// An entry is a lab as far as it is still there.
type entry struct {
	name Name
	// record is zero if it is missing or damaged.
	record
	dirs []string
}

func (r Registry) entries() ([]*entry, error) {
	files, err := os.ReadDir(string(r))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, withSudo(err)
	}
	var entries []*entry
	for _, file := range files {
		m := labFile.FindStringSubmatch(file.Name())
		if m == nil {
			continue
		}
		// One lab's files are next to each other in the listing.
		if len(entries) == 0 || entries[len(entries)-1].name != Name(m[1]) {
			entries = append(entries, &entry{name: Name(m[1])})
		}
		e, path := entries[len(entries)-1], filepath.Join(string(r), file.Name())
		if !strings.HasSuffix(path, ".json") {
			e.dirs = append(e.dirs, path)
		} else if text, err := os.ReadFile(path); errors.Is(err, fs.ErrPermission) {
			return nil, withSudo(err) // It could be any site's.
		} else if err != nil || json.Unmarshal(text, &e.record) != nil {
			e.record = record{}
		}
	}
	return entries, nil
}

// holder returns the id of the process that holds a lab, or 0 if none does.
func (r Registry) holder(name Name) (int, error) {
	file, err := os.Open(r.recordPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	switch err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); {
	case err != nil || lock.Type == unix.F_UNLCK:
		return 0, err
	case lock.Pid <= 0:
		return 0, fmt.Errorf("lab %s runs in another container; run this command there", name)
	}
	return int(lock.Pid), nil
}

// A claim is the record of the lab that this process holds. The process must not open the
// record again, since closing it would drop the lock.
type claim struct {
	record
	file *os.File
}

func (r Registry) claim(name Name, first record) (*claim, error) {
	longest := filepath.Join(string(r), filePrefix+string(name)+".4294967295", "tap99.qmp")
	if over := len(longest) - maxSocketPath; over > 0 {
		return nil, fmt.Errorf("the machines' sockets would not fit in %s; shorten --lab-path or --name by %d bytes", r, over)
	}
	if err := os.MkdirAll(string(r), 0o755); err != nil {
		return nil, fmt.Errorf("%w; name another folder with --lab-path", err)
	}
	lock, err := r.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if pid, err := r.holder(name); err != nil {
		return nil, err
	} else if pid != 0 {
		return nil, fmt.Errorf("a lab named %s is running; choose another --name, or run `rackwake lab down %[1]s`", name)
	}
	if _, err := r.remove(func(e *entry) bool { return e.name == name }); err != nil {
		return nil, err
	}
	c := &claim{record: first}
	if c.file, err = os.OpenFile(r.recordPath(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644); err != nil {
		return nil, err
	}
	if err := errors.Join(unix.FcntlFlock(c.file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}), c.save()); err != nil {
		return nil, errors.Join(err, c.release())
	}
	return c, nil
}

// save writes in place, to keep the lock. A record only ever grows.
func (c *claim) save() error {
	text, err := json.Marshal(c.record)
	if err == nil {
		_, err = c.file.WriteAt(text, 0)
	}
	return err
}

// lost reports that the record was deleted, so that no command could find the lab any more.
func (c *claim) lost() bool {
	held, _ := c.file.Stat() // Either is nil on an error, and then they differ.
	listed, _ := os.Stat(c.file.Name())
	return !os.SameFile(held, listed)
}

func (c *claim) release() error {
	if c.lost() {
		return c.file.Close()
	}
	return errors.Join(os.Remove(c.file.Name()), c.file.Close())
}
