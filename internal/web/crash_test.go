package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
	"github.com/rackwake/rackwake/internal/web"
)

// A fatalWriter kills its process when the reply would begin.
type fatalWriter struct{ http.ResponseWriter }

func (fatalWriter) WriteHeader(int) {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

func TestKilledBetweenCommitAndReply(t *testing.T) {
	const variable = "TEST_CRASH_SITE"
	if dir := os.Getenv(variable); dir != "" {
		r := OpenRig(t, site.Dirs{Data: dir, State: filepath.Join(dir, "state")})
		web.Join(r.Fleet).ServeHTTP(fatalWriter{httptest.NewRecorder()}, newNode(t, r, "node2", 2).request("POST", "/v1/join", ""))
		return
	}

	r, _ := founded(t)
	worker := newNode(t, r, "node2", 2)
	OK(t, r.Close())
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(os.Environ(), variable+"="+r.Dirs.Data)
	if out, err := server.CombinedOutput(); err == nil || err.Error() != "signal: killed" {
		t.Fatalf("the server was not killed: %v\n%s", err, out)
	}

	r.Restart()
	Equal(t, "state", r.Row("node2").State, ledger.Claimed)
	worker.rival(66).join(409)
	Equal(t, "the owner's retry", worker.join(200), workerReply)
}
