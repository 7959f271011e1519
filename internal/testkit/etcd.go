package testkit

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rackwake/rackwake/internal/journal"
)

// EtcdCommand returns the path of a real etcd.
func EtcdCommand(t testing.TB) string {
	t.Helper()
	path := os.Getenv("RACKWAKE_TEST_ETCD")
	if path == "" {
		Require(t, errors.New("RACKWAKE_TEST_ETCD names no etcd; run `make test`"))
	}
	return path
}

// An Etcd is a real cluster of one member. It listens on a socket in its folder, so that
// it needs no free port.
type Etcd struct {
	// Data is its data directory.
	Data  string
	t     testing.TB
	cmd   *exec.Cmd
	flags []string
}

// EtcdSocket is the client URL that an Etcd always has to listen on.
const EtcdSocket = "unix://client:1"

// StartEtcd starts one that ends with the test. flags override its own.
func StartEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	EtcdCommand(t)
	dir, err := os.MkdirTemp("", "etcd") //nolint:usetesting // a socket's path has to be short
	OK(t, err)
	e := &Etcd{Data: filepath.Join(dir, "data"), t: t, flags: flags}
	t.Cleanup(func() {
		e.Kill()
		OK(t, os.RemoveAll(dir))
	})
	e.Start()
	return e
}

// Start starts it again after Kill, and waits until it answers.
func (e *Etcd) Start() {
	e.t.Helper()
	const peer = "unix://peer:1"
	e.cmd = exec.CommandContext(context.WithoutCancel(e.t.Context()), EtcdCommand(e.t), "--data-dir", e.Data, "--heartbeat-interval=10", "--election-timeout=100",
		"--unsafe-no-fsync", // only a power cut would show
		"--listen-client-urls", EtcdSocket, "--advertise-client-urls", EtcdSocket,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	e.cmd.Args = append(e.cmd.Args, e.flags...)
	e.cmd.Dir, e.cmd.SysProcAttr = filepath.Dir(e.Data), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	OK(e.t, e.cmd.Start())
	j, err := journal.Dial(*e.NewJournal())
	OK(e.t, err)
	defer j.Close()
	Until(e.t, time.Minute, "etcd", func() bool { _, err := j.Head(e.t.Context()); return err == nil })
}

// Kill ends it at once.
func (e *Etcd) Kill() {
	if e.cmd != nil && e.cmd.Process != nil {
		_ = e.cmd.Process.Kill()
		_ = e.cmd.Wait() // it was killed
	}
	e.cmd = nil
}

// SetFull raises or clears the alarm with which it refuses writes once its quota is used up.
func (e *Etcd) SetFull(full bool) {
	e.t.Helper()
	client, err := clientv3.NewFromURLs(e.NewJournal().URLs)
	OK(e.t, err)
	defer client.Close()
	alarm := etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE}
	if full {
		alarm.Action = etcdserverpb.AlarmRequest_ACTIVATE
	}
	_, err = etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Alarm(e.t.Context(), &alarm)
	OK(e.t, err)
}

// NewJournal returns a place in it that nothing has used.
func (e *Etcd) NewJournal() *journal.Config {
	return &journal.Config{URLs: []string{"unix://" + filepath.Join(filepath.Dir(e.Data), "client:1")}, Prefix: "/" + rand.Text()}
}

// OnEtcd reports whether this is the run of the tests in which each Rig keeps its ledger in etcd.
func OnEtcd() bool {
	return os.Getenv("RACKWAKE_TEST_LEDGER") == "etcd"
}

// etcds has one for each test that is running, since a property makes very many rigs.
var etcds sync.Map

// ledgerFor returns where a rig is to keep its ledger, which is nil for a file.
func ledgerFor(t testing.TB) *journal.Config {
	t.Helper()
	if !OnEtcd() {
		return nil
	}
	e, started := etcds.Load(t)
	if !started {
		e = StartEtcd(t)
		etcds.Store(t, e)
	}
	return e.(*Etcd).NewJournal()
}
