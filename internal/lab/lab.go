// Package lab netboots QEMU machines from a rackwake binary on a private network.
//
// The network lives in namespaces that have no name and no link to the host, so labs
// collide neither with the host nor with each other. Everything that a lab
// makes is tied to the life of its process: even after SIGKILL no machine,
// interface or file is left.
//
// `rackwake lab up` makes a Plan of a site, and has a Holder carry it out. Tests
// that steer single machines use a Lab themselves. Either way the server is a
// process of its own, which a lab knows by its command line and its admin socket. A
// lab's methods are for one goroutine at a time.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// pollInterval is how often Until looks. Each look may start a process, and
// takes CPU time from emulated machines.
const pollInterval = 500 * time.Millisecond

// Lab is a private network and everything that runs on it.
type Lab struct {
	dir         *workDir
	logDir      string
	net         *namespace // holds the bridge, the server and the taps
	subnets     []Subnet   // hosts are on the first
	libvirt     *libvirt   // nil if QEMU is run directly
	namespaces  []*namespace
	processes   []*process
	vms         []*VM
	advertisers []*os.File // the sockets of answerSolicitations
}

// New makes an empty network. Logs and serial consoles are written to logDir;
// if that is empty, they go away with the lab. The caller must call Close.
func New(ctx context.Context, logDir string) (*Lab, error) {
	dir, err := newWorkDir("", filePrefix)
	if err != nil {
		return nil, err
	}
	return open(ctx, dir, logDir, numberedSubnet(0))
}

func open(ctx context.Context, dir *workDir, logDir string, first Subnet) (*Lab, error) {
	if logDir == "" {
		logDir = filepath.Join(dir.path, "logs")
	}
	l := &Lab{dir: dir, logDir: logDir}
	if err := os.MkdirAll(logDir, 0o750); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if err := l.buildNetwork(ctx, first); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close stops every process, then removes the network and the lab's files.
func (l *Lab) Close() error {
	for _, p := range slices.Backward(l.processes) {
		p.kill()
	}
	var err error
	if l.libvirt != nil {
		err = destroyDomains(l.libvirt.uri, l.libvirt.domains)
	}
	for _, socket := range l.advertisers {
		_ = socket.Close() // It holds nothing that could be lost.
	}
	for _, ns := range l.namespaces {
		ns.close()
	}
	l.processes, l.namespaces, l.vms = nil, nil, nil
	return errors.Join(err, l.dir.remove())
}

// Until waits for done to report true; what names the condition in errors. It
// gives up as soon as waiting is in vain: a process died, or a boot failed.
func (l *Lab) Until(ctx context.Context, what string, done func() (bool, error)) error {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		ok, err := false, l.fault()
		if err == nil {
			ok, err = done()
		}
		switch {
		case ok && err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		case err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
}

func (l *Lab) fault() error {
	for _, p := range l.processes {
		if err := p.fault(); err != nil {
			return err
		}
	}
	for _, vm := range l.vms {
		if err := vm.fault(); err != nil {
			return err
		}
	}
	return nil
}

// LogTails returns the last lines of every log and console, to explain a failure.
func (l *Lab) LogTails(lines int) string {
	return l.logTails(lines, func(*process) bool { return true })
}

func (l *Lab) logTails(lines int, wanted func(*process) bool) string {
	var b strings.Builder
	for _, p := range l.processes {
		if !wanted(p) {
			continue
		}
		text, err := p.readLog()
		if err != nil {
			text = err.Error()
		}
		fmt.Fprintf(&b, "--- %s\n%s\n", p.name, lastLines(text, lines))
	}
	return b.String()
}
