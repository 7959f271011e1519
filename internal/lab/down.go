package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// stopLimit is how long a process has to end after a signal.
const stopLimit = 10 * time.Second

// A Selection is the labs that have one of the Names; or with none, those of a Site, or All.
type Selection struct {
	Names []Name
	Site  string // an absolute path
	All   bool
}

func (s Selection) has(e *entry) bool {
	return s.All || slices.Contains(s.Names, e.name) || len(s.Names) == 0 && e.Site == s.Site
}

// Down ends labs and removes whatever is left of them, and returns their names. It also
// removes what no longer shows whose it was, if nothing holds it.
func (r Registry) Down(s Selection) ([]Name, error) {
	lock, err := r.lock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	return r.remove(func(e *entry) bool {
		pid, err := r.holder(e.name)
		return s.has(e) || e.Site == "" && pid == 0 && err == nil
	})
}

func (r Registry) remove(chosen func(*entry) bool) (removed []Name, err error) {
	entries, err := r.entries()
	for _, e := range entries {
		if !chosen(e) {
			continue
		}
		if failure := r.removeOne(e); failure != nil {
			err = errors.Join(err, fmt.Errorf("lab %s: %w", e.name, withSudo(failure)))
		} else {
			removed = append(removed, e.name)
		}
	}
	return removed, err
}

// removeOne leaves the record to the last, so that it can be run again after a failure.
func (r Registry) removeOne(e *entry) error {
	pid, err := r.holder(e.name)
	if err == nil && pid != 0 {
		// The kernel ends the holder's children with it.
		err = stop(pid, func() bool {
			now, _ := r.holder(e.name) // 0 on an error
			return now == pid
		})
	}
	if err == nil {
		err = destroyDomains(e.Libvirt, e.Domains)
	}
	for _, path := range append(e.dirs, r.recordPath(e.name)) {
		if err == nil {
			err = os.RemoveAll(path)
		}
	}
	return err
}

// stop ends a process, by force if need be. An id can pass to another process at any moment,
// so meant is asked only once a pidfd pins this one.
func stop(pid int, meant func() bool) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	defer unix.Close(fd)
	if !meant() {
		return nil
	}
	for _, signals := range [][]unix.Signal{{unix.SIGTERM, unix.SIGCONT}, {unix.SIGKILL}} {
		for _, signal := range signals {
			if err := unix.PidfdSendSignal(fd, signal, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
				return fmt.Errorf("stopping process %d: %w", pid, err)
			}
		}
		for deadline := time.Now().Add(stopLimit); time.Now().Before(deadline); {
			// An error is an interruption.
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(pollInterval.Milliseconds())); n > 0 {
				return nil
			}
		}
	}
	return fmt.Errorf("process %d outlasts SIGKILL; see whether a disk hangs, and run this again", pid)
}
