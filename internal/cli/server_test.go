package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// patience is how long a test waits for another process.
const patience = time.Minute

// A process is a program that a test has started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr Buffer
	done           chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	cmd.Cancel = p.kill
	OK(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // status reads the result
		close(p.done)
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

// kill ends p and its children at once.
func (p *process) kill() error {
	return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
}

// ends waits for p, checks its exit status, and returns all that it wrote.
func (p *process) ends(want int) string {
	p.t.Helper()
	Until(p.t, patience, "the end of "+p.cmd.String(), p.ended)
	if got := p.cmd.ProcessState.ExitCode(); got != want {
		p.t.Fatalf("%s: status %d, want %d\n%s", p.cmd, got, want, p.output())
	}
	return p.output()
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// says waits for output that matches a pattern, and returns the submatches.
func (p *process) says(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	Until(p.t, patience, pattern, func() bool { return p.ended() || re.MatchString(p.output()) })
	match := re.FindStringSubmatch(p.output())
	if match == nil {
		p.t.Fatalf("%s ended without saying %s:\n%s", p.cmd, pattern, p.output())
	}
	return match
}

// An operator runs commands on one site.
type operator struct {
	t    *testing.T
	dirs site.Dirs
}

func newOperator(t *testing.T, files Files) operator {
	t.Helper()
	dirs := Site(t, files)
	// Deeper than the path of a socket may be.
	dirs.State = filepath.Join(dirs.State, strings.Repeat("deep", 30))
	return operator{t, dirs}
}

func (o operator) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(o.t.Context(), "rackwake", strings.Fields(line)...)
	cmd.Env = append(os.Environ(), "RACKWAKE_DATA_PATH="+o.dirs.Data, "RACKWAKE_STATE_PATH="+o.dirs.State)
	return cmd
}

func (o operator) run(want int, line string, stdin ...string) string {
	o.t.Helper()
	cmd := o.command(line)
	cmd.Stdin = strings.NewReader(strings.Join(stdin, ""))
	return start(o.t, cmd).ends(want)
}

func (o operator) row(name string) fleet.Row {
	o.t.Helper()
	status := start(o.t, o.command("status --json "+name))
	status.ends(0)
	var rows []fleet.Row
	OK(o.t, json.Unmarshal([]byte(status.stdout.String()), &rows))
	return rows[0]
}

// A server is a running `rackwake serve`.
type server struct {
	*process
	http, join string // host and port
}

const anyPorts = "--address 127.0.0.1:0 --join-address 127.0.0.1:0"

func (o operator) serve(flags string) server {
	o.t.Helper()
	p := start(o.t, o.command("serve "+flags))
	match := p.says(`msg=serving http=http://(\S+) join=https://(\S+)`)
	return server{p, match[1], match[2]}
}

func (s server) get(path string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), "GET", "http://"+s.http+path, nil)
	OK(s.t, err)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	OK(s.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	OK(s.t, err)
	return string(body)
}

func (s server) stop() {
	s.t.Helper()
	OK(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.ends(0)
}
