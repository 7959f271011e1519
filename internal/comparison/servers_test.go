package comparison

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rackwake/rackwake/internal/cli"
	"github.com/rackwake/rackwake/internal/matchbox/rpctest"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// TestMain puts rackwake on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"rackwake": func() { os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) },
	})
}

// A bench is what the sites of one test share.
type bench struct {
	t        *testing.T
	matchbox string
	certs    rpctest.Certs
	keyRing  string
	signer   openpgp.EntityList
	tally    tally
}

func newBench(t *testing.T) *bench {
	t.Helper()
	b := &bench{t: t, matchbox: os.Getenv("MATCHBOX_BIN"), tally: tally{}}
	if b.matchbox == "" {
		t.Skip("MATCHBOX_BIN names no Matchbox to compare with")
	}
	b.certs, b.keyRing = rpctest.NewCerts(t), filepath.Join(t.TempDir(), "secring.gpg")
	entity, err := openpgp.NewEntity("Comparison", "", "", nil)
	OK(t, err)
	var ring bytes.Buffer
	OK(t, entity.SerializePrivate(&ring, nil))
	OK(t, os.WriteFile(b.keyRing, ring.Bytes(), 0o600))
	b.signer = openpgp.EntityList{entity}
	t.Cleanup(func() { t.Log(b.tally) })
	return b
}

// A server is one of the two, as a process with its own copy of a site.
type server struct {
	api  rpctest.Client
	url  string
	http *http.Client
	stop func()
}

// start gives both programs the same flags.
func (b *bench) start(files Files, command ...string) server {
	b.t.Helper()
	dirs := Site(b.t, files)
	for _, dir := range []string{"assets", "groups", "profiles"} {
		OK(b.t, os.MkdirAll(filepath.Join(dirs.Data, dir), 0o755))
	}
	web, rpc := freePorts(b.t)
	cmd := exec.CommandContext(b.t.Context(), command[0], append(command[1:],
		"-address", web, "-rpc-address", rpc, "-data-path", dirs.Data, "-assets-path", dirs.Assets, "-key-ring-path", b.keyRing,
		"-cert-file", b.certs.Path("server.crt"), "-key-file", b.certs.Path("server.key"), "-ca-file", b.certs.Path("ca.crt"))...)
	var output Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"} // and no variable that either reads as a flag
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	OK(b.t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by our signal, or fails the test below
		close(ended)
	}()
	for _, address := range []string{web, rpc} {
		Until(b.t, time.Minute, command[0]+" to listen", func() bool {
			select {
			case <-ended:
				b.t.Fatalf("%s ended:\n%s", cmd, output.String())
			default:
			}
			conn, err := new(net.Dialer).DialContext(b.t.Context(), "tcp", address)
			return err == nil && conn.Close() == nil
		})
	}

	s := server{api: rpctest.Dial(b.t, rpc, b.certs.TLS(b.t)), url: "http://" + web, http: &http.Client{Transport: &http.Transport{}}}
	s.stop = func() {
		s.api.Conn.Close()
		s.http.CloseIdleConnections()
		OK(b.t, cmd.Process.Kill())
		<-ended
	}
	return s
}

// freePorts is needed because Matchbox does not say which port it got for 0.
func freePorts(t *testing.T) (web, rpc string) {
	t.Helper()
	for _, address := range []*string{&web, &rpc} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		OK(t, err)
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return web, rpc
}

// A reporter is a test, or one run of a property.
type reporter interface {
	Errorf(format string, args ...any)
}

// A pair is both servers on one site.
type pair struct {
	*bench
	report       reporter
	theirs, ours server
}

// compare serves a site with both for as long as ask runs.
func (b *bench) compare(report reporter, files Files, ask func(pair)) {
	b.t.Helper()
	theirs := b.start(files, b.matchbox)
	defer theirs.stop()
	ours := b.start(files, "rackwake", "matchbox")
	defer ours.stop()
	b.tally.add(topic{protocol: "sites"}, sameAnswer)
	ask(pair{b, report, theirs, ours})
}
