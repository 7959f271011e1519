package web_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
	. "github.com/rackwake/rackwake/internal/testkit"
	"github.com/rackwake/rackwake/internal/web"
)

// get sends a request with a Host that must not show in any reply. header is names and values.
func get(t *testing.T, r *Rig, want int, target string, header ...string) string {
	t.Helper()
	request, reply := httptest.NewRequestWithContext(t.Context(), "GET", "http://elsewhere"+target, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	web.Boot(r.Fleet).ServeHTTP(reply, request)
	if reply.Code != want || strings.Contains(reply.Body.String(), "elsewhere") {
		t.Errorf("%s: got %d %s, want %d", target, reply.Code, reply.Body, want)
	}
	return reply.Body.String()
}

const node2 = "?mac=52-54-00-00-00-02"

func TestBootRoutes(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab})
	get(t, r, 200, "/healthz")
	Contains(t, get(t, r, 200, "/boot.ipxe"), "#!ipxe\n", BootURL+"/ipxe?uuid=${uuid}&mac=${netX/mac:hexhyp}&")
	script := get(t, r, 200, "/ipxe"+node2)
	Contains(t, script, " initrd=main ", "\ninitrd --name main ", " ignition.config.url="+BootURL+"/ignition"+node2)
	Equal(t, "another spelling, with more in the query", get(t, r, 200, "/ipxe?mac=5254.0000.0002&x=%0Ashell"), script)
	Equal(t, "step", r.Row("node2").Step, fleet.StepScript)
	for _, route := range []string{"/ipxe", "/ignition"} {
		get(t, r, 404, route+"?mac=52-54-00-00-00-99")
		get(t, r, 400, route)
		get(t, r, 400, route+node2+"%0Ashell")
	}
	get(t, r, 404, "/v1/join")
}

func TestDoubledSlashes(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab, "assets/os/kernel": "text"})
	Equal(t, "script", get(t, r, 200, "//ipxe"+node2), get(t, r, 200, "/ipxe"+node2))
	Equal(t, "asset", get(t, r, 200, "//assets///os//kernel"), "text")
	get(t, r, 404, "//assets//..//state/keys.json")
}

func TestTicketIsServedUntilTheClaim(t *testing.T) {
	r, _ := founded(t)
	for range 3 {
		Contains(t, get(t, r, 200, "/ignition"+node2), `"path":"/etc/rackwake/ticket"`, `"mode":384`)
	}
	Equal(t, "state", r.Row("node2").State, ledger.Armed)
	Equal(t, "url", r.File("node2", "/etc/rackwake/url"), r.JoinURL+"\n")
	newNode(t, r, "node2", 2).join(200)

	if config := get(t, r, 200, "/ignition"+node2); strings.Contains(config, `"path":"/etc/rackwake/ticket"`) {
		t.Error("a claimed machine was served a ticket")
	}
	Equal(t, "problem", r.Row("node2").Problem, fleet.ProblemRebooted)
	Contains(t, r.Row("node2").Message, "rackwake reprovision node2")
	r.Rearm(false, "node2")
	Equal(t, "after reprovision", r.Row("node2").Message, "waits for a netboot")
}

func TestBrokenConfigIsNotServed(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab + "worker_snippets: [a.bu]\n", "groups/a.bu": Butane + "a || shell: 1\n"})
	Contains(t, get(t, r, 503, "/ignition"+node2), "groups/a.bu:3")
	script := get(t, r, 200, "/ipxe"+node2)
	Contains(t, script, `groups/a.bu:3: unknown key "a ? shell"`, "\nsleep ", "/ipxe"+node2)
	if strings.Contains(script, "\nkernel ") {
		t.Errorf("it boots:\n%s", script)
	}
	Equal(t, "problem", r.Row("node2").Problem, fleet.ProblemBrokenFile)
	Contains(t, r.Logged.String(), "level=ERROR", "groups/a.bu:3")

	r.Edit(Files{"groups/a.bu": "variant: fcos\nversion: 1.7.0\n"})
	const accept = "application/vnd.coreos.ignition+json;version=%s, */*;q=0.1"
	Contains(t, get(t, r, 503, "/ignition"+node2, "Accept", fmt.Sprintf(accept, "3.5.0")), "needs Ignition spec 3.6.0")
	get(t, r, 200, "/ignition"+node2, "Accept", fmt.Sprintf(accept, "3.6.0"))
	Equal(t, "problem", r.Row("node2").Problem, "")
}

func TestAssets(t *testing.T) {
	const release = "assets/fedora-coreos/44.20260707.3.1/x86_64/"
	r := NewRig(t, Files{"groups/lab.yaml": Lab, release + "kernel": "0123456789", "assets/.hidden": "x"})
	OK(t, os.Symlink("../state", filepath.Join(r.Dirs.Assets, "up")))
	OK(t, os.Symlink(r.Dirs.State, filepath.Join(r.Dirs.Assets, "absolute")))
	OK(t, os.Symlink("fedora-coreos", filepath.Join(r.Dirs.Assets, "inside")))

	get(t, r, 200, "/ipxe"+node2)
	Equal(t, "range", get(t, r, 206, "/"+release+"kernel", "Range", "bytes=2-4"), "234")
	Equal(t, "step", r.Row("node2").Step, fleet.StepKernel)
	get(t, r, 200, "/assets/inside/44.20260707.3.1/x86_64/kernel")
	get(t, r, 404, "/"+release+"rootfs.img")
	Contains(t, r.Row("node2").Message, "rootfs.img")
	for _, name := range []string{"", "fedora-coreos", ".hidden", "../state/keys.json", "%2e%2e/state/keys.json", "..%2fstate/keys.json", "up/keys.json", "absolute/keys.json", "/etc/passwd", "%00"} {
		get(t, r, 404, "/assets/"+name)
	}

	reply := httptest.NewRecorder()
	web.Boot(r.Fleet).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), "HEAD", "/"+release+"kernel", nil))
	Equal(t, "HEAD", fmt.Sprint(reply.Code, reply.Header()["Content-Length"], reply.Body.Len()), "200 [10] 0")
}

// With the site's files gone, a request that read or translated one would fail.
func TestRequestsReadNoFile(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab + "worker_snippets: [a.bu]\n", "groups/a.bu": Motd("warm")})
	OK(t, os.RemoveAll(r.Dirs.Data))
	Contains(t, get(t, r, 200, "/ipxe"+node2), "\nkernel ")
	Contains(t, get(t, r, 200, "/ignition"+node2), "data:,warm")
}

type discard struct {
	header http.Header
	status int
}

func (d *discard) Header() http.Header         { return d.header }
func (d *discard) Write(p []byte) (int, error) { return len(p), nil }
func (d *discard) WriteHeader(status int) {
	if status != http.StatusOK {
		d.status = status
	}
}

// BenchmarkRequest spreads warm requests over all machines of a site. The figure to
// read is the ratio between a route's two sizes.
func BenchmarkRequest(b *testing.B) {
	for _, machines := range []int{10, 10_000} {
		r := NewRig(b, Files{"groups/lab.yaml": Workers(machines), "groups/role.bu": Motd("hello")})
		r.Log = slog.New(slog.DiscardHandler)
		handler := web.Boot(r.Fleet)
		for _, route := range []string{"ipxe", "ignition"} {
			b.Run(fmt.Sprintf("route=%s/machines=%d", route, machines), func(b *testing.B) {
				request, w := httptest.NewRequestWithContext(b.Context(), "GET", "/"+route, nil), &discard{header: http.Header{}}
				queries := make([]string, machines)
				for i := range queries {
					queries[i] = "mac=" + WorkerMAC(i)
					request.URL.RawQuery = queries[i]
					handler.ServeHTTP(w, request)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					request.URL.RawQuery = queries[i%machines]
					handler.ServeHTTP(w, request)
				}
				Equal(b, "status other than 200", w.status, 0)
			})
		}
	}
}
