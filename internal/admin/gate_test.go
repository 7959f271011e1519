package admin_test

import (
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/doctor"
	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// A door is a gate with a certificate for boot.example.com.
type door struct {
	*Rig
	t    *testing.T
	gate *admin.Gate
}

func newDoor(t *testing.T) *door {
	t.Helper()
	d := &door{Rig: NewRig(t, Files{"groups/lab.yaml": Lab}), t: t}
	d.open()
	return d
}

func (d *door) open() {
	d.t.Helper()
	certificate, err := d.Keys.Certificate("boot.example.com")
	OK(d.t, err)
	leaf, err := x509.ParseCertificate(certificate.Certificate[0])
	OK(d.t, err)
	d.gate, err = admin.OpenGate(d.Fleet, "https://boot.example.com:8090", leaf)
	OK(d.t, err)
}

// admit asks the socket for the token.
func (d *door) admit(body string) string {
	d.t.Helper()
	return d.access(body).Token
}

func (d *door) access(body string) admin.Access {
	d.t.Helper()
	reply := httptest.NewRecorder()
	admin.SocketHandler(d.Fleet, d.gate, doctor.Setup{}).ServeHTTP(reply, httptest.NewRequest("POST", string(admin.Admit), strings.NewReader(body)))
	var access admin.Access
	OK(d.t, json.Unmarshal(reply.Body.Bytes(), &access))
	return access
}

// ask sends a request with the token. The headers, as names and values, may replace that.
func (d *door) ask(line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:8090"+path, body)
	request.Header.Set("Authorization", "Bearer "+d.admit("{}"))
	for ; len(headers) > 0; headers = headers[2:] {
		if request.Header.Set(headers[0], headers[1]); headers[0] == "Host" {
			request.Host = headers[1]
		}
	}
	reply := httptest.NewRecorder()
	d.gate.Handler().ServeHTTP(reply, request)
	return reply
}

func (d *door) opensTo(token string) bool {
	return d.ask("POST /v1/status", strings.NewReader("{}"), "Authorization", "Bearer "+token).Code == http.StatusOK
}

func TestGuard(t *testing.T) {
	d := newDoor(t)
	token := d.admit("{}")
	for name, c := range map[string]struct {
		line    string
		headers []string
		want    int
	}{
		"a command":                 {want: 200},
		"the page":                  {headers: []string{"Sec-Fetch-Site", "same-origin", "Origin", "http://127.0.0.1:8090"}, want: 200},
		"an old browser's page":     {headers: []string{"Origin", "http://127.0.0.1:8090"}, want: 200},
		"a scheme in lower case":    {headers: []string{"Authorization", "bearer " + token}, want: 200},
		"a tunnel":                  {headers: []string{"Host", "localhost:9999"}, want: 200},
		"an IPv6 address":           {headers: []string{"Host", "[::1]:8090"}, want: 200},
		"the certificate's name":    {headers: []string{"Host", "BOOT.example.com:8090"}, want: 200},
		"no token":                  {headers: []string{"Authorization", ""}, want: 401},
		"an empty token":            {headers: []string{"Authorization", "Bearer "}, want: 401},
		"part of the token":         {headers: []string{"Authorization", "Bearer " + token[:len(token)-1]}, want: 401},
		"another scheme":            {headers: []string{"Authorization", "Basic " + token}, want: 401},
		"the token in a cookie":     {headers: []string{"Authorization", "", "Cookie", "token=" + token}, want: 401},
		"the token in the query":    {line: "POST /v1/status?token=" + token, headers: []string{"Authorization", ""}, want: 401},
		"a backup without it":       {line: "POST /v1/backup", headers: []string{"Authorization", ""}, want: 401},
		"the board without it":      {line: "POST /v1/overview", headers: []string{"Authorization", ""}, want: 401},
		"a rebound name":            {headers: []string{"Host", "evil.example:8090", "Sec-Fetch-Site", "same-origin"}, want: 421},
		"a rebound name's page":     {line: "GET /", headers: []string{"Host", "evil.example:8090"}, want: 421},
		"a name that starts right":  {headers: []string{"Host", "127.0.0.1.evil.example"}, want: 421},
		"no name":                   {headers: []string{"Host", ""}, want: 421},
		"another site":              {headers: []string{"Sec-Fetch-Site", "cross-site"}, want: 403},
		"the boot listener's files": {headers: []string{"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:8080"}, want: 403},
		"an old browser elsewhere":  {headers: []string{"Origin", "http://evil.example"}, want: 403},
		"a preflight":               {line: "OPTIONS /v1/status", headers: []string{"Origin", "http://evil.example"}, want: 405},
		"the doctor's call":         {line: "POST /v1/brief", want: 404},
		"the socket's own call":     {line: "POST /v1/admit", want: 404},
	} {
		if c.line == "" {
			c.line = "POST /v1/status"
		}
		reply := d.ask(c.line, strings.NewReader("{}"), c.headers...)
		Equal(t, name, reply.Code, c.want)
		Equal(t, name+" shows machines", strings.Contains(reply.Body.String(), "node1"), c.want == 200)
		Equal(t, name+" may be read elsewhere", reply.Header().Get("Access-Control-Allow-Origin"), "")
		Equal(t, name+" may be kept", reply.Header().Get("Cache-Control"), "no-store")
		Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	}
}

func TestMetricsNeedTheToken(t *testing.T) {
	d := newDoor(t)
	Contains(t, d.ask("GET /metrics", nil).Body.String(), `rackwake_machines{cluster="lab",role="worker",state="armed"} 2`)
	Equal(t, "without it", d.ask("GET /metrics", nil, "Authorization", "").Code, 401)

	lesser := d.access("{}").MetricsToken
	Equal(t, "with their own token", d.ask("GET /metrics", nil, "Authorization", "Bearer "+lesser).Code, 200)
	Equal(t, "that token opens the API", d.opensTo(lesser), false)
	d.admit(`{"rotate": true}`)
	Equal(t, "that token after a rotation", d.ask("GET /metrics", nil, "Authorization", "Bearer "+lesser).Code, 401)
}

func TestBodiesAreBounded(t *testing.T) {
	d := newDoor(t)
	body := strings.Repeat(" ", 1<<20-2) + "{}"
	Equal(t, "at the limit", d.ask("POST /v1/status", strings.NewReader(body)).Code, 200)
	Equal(t, "at the limit, in chunks", d.ask("POST /v1/status", io.MultiReader(strings.NewReader(body))).Code, 200)
	for name, past := range map[string]io.Reader{
		"with a length":            strings.NewReader(" " + body),
		"in chunks":                io.MultiReader(strings.NewReader(" " + body)),
		"in chunks, after a value": io.MultiReader(strings.NewReader("{}" + body)),
	} {
		reply := d.ask("POST /v1/status", past)
		Equal(t, name, reply.Code, http.StatusRequestEntityTooLarge)
		Contains(t, reply.Body.String(), "limit of 1 MiB")
	}
}

func TestTokenLastsUntilItIsRotated(t *testing.T) {
	d := newDoor(t)
	first, backup := d.admit("{}"), d.BackedUp()
	info, err := os.Stat(filepath.Join(d.Dirs.State, "admin-token"))
	OK(t, err)
	Equal(t, "mode", info.Mode().Perm(), 0o600)
	d.Restart()
	d.open()
	Equal(t, "after a restart", d.opensTo(first), true)

	second := d.admit(`{"rotate": true}`)
	Equal(t, "the old one", d.opensTo(first), false)
	Equal(t, "the new one", d.opensTo(second), true)
	d.Restore(backup)
	d.open()
	Equal(t, "the old one after a restore", d.opensTo(first), false)
	Equal(t, "the new one after a restore", d.opensTo(second), true)
	Equal(t, "logged", strings.Contains(d.Logged.String(), first) || strings.Contains(d.Logged.String(), second), false)
}

func TestWeakTokenIsRefused(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab})
	for _, text := range []string{"", "\n", "hunter2\n"} {
		OK(t, os.WriteFile(filepath.Join(r.Dirs.State, "admin-token"), []byte(text), 0o600))
		if _, err := admin.OpenGate(r.Fleet, "", nil); err == nil || !strings.Contains(err.Error(), "delete that file") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestOverviewSendsOnlyWhatHasChanged(t *testing.T) {
	d := newDoor(t)
	poll := func(version string) (update admin.Update) {
		body, err := gzip.NewReader(d.ask("POST /v1/overview", strings.NewReader(`"`+version+`"`), "Accept-Encoding", "gzip").Body)
		OK(t, err)
		OK(t, json.NewDecoder(body).Decode(&update))
		return update
	}
	first := poll("")
	Equal(t, "rows", len(first.Board.Rows), 3)
	d.Pass(time.Second)
	Equal(t, "the same board", poll(first.Version).Board, nil)
	d.SawStranger(fleet.Stranger{MAC: [6]byte{2}})
	Equal(t, "strangers", len(poll(first.Version).Board.Strangers), 1)
}
