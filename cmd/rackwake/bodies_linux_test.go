package main

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// spaces never ends.
type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(" ", len(p))), nil
}

// serveCapped returns the addresses of the TLS and the admin listener, and the latter's token.
func serveCapped(t *testing.T, dirs site.Dirs) (join, admin, token string) {
	t.Helper()
	var log Buffer
	cmd := capped(t, 256, dirs, "serve", "--address", "127.0.0.1:0", "--join-address", "127.0.0.1:0", "--admin-address", "127.0.0.1:0")
	cmd.Stderr = &log
	OK(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the test's end kills it
			t.Log(log.String())
		}
	})
	address := func(pattern string) string {
		re := regexp.MustCompile(pattern)
		Until(t, time.Minute, pattern, func() bool { return re.MatchString(log.String()) })
		return re.FindStringSubmatch(log.String())[1]
	}
	join, admin = address(`join=(\S+)`), address(`msg="admin listener" url=(http://[\d.:]+)`)
	text, err := os.ReadFile(filepath.Join(dirs.State, "admin-token"))
	OK(t, err)
	return join, admin, strings.TrimSpace(string(text))
}

func TestLimitsOfRequests(t *testing.T) {
	dirs := Site(t, cluster(Lab))
	join, admin, token := serveCapped(t, dirs)
	// The server is the test's own, and its certificate is not what is tested.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}
	post := func(url string, size int64, chunked bool) (string, error) {
		body := io.MultiReader(strings.NewReader("{"), io.LimitReader(spaces{}, size-2), strings.NewReader("}"))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, body)
		OK(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		if !chunked {
			request.ContentLength = size
			request.Header.Set("Expect", "100-continue") // or the refusal races with the body
		}
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		return string(text), err
	}
	for url, within := range map[string]string{join + "/v1/report": "Rackwake-Key", admin + "/v1/status": "node1"} {
		for _, chunked := range []bool{true, false} {
			// A client that goes on sending may find the connection closed before it reads why.
			if reply, err := post(url, 1<<40, chunked); err == nil {
				Contains(t, reply, "limit of 1 MiB")
			}
			for size, want := range map[int64]string{MiB: within, MiB + 1: "limit of 1 MiB"} {
				reply, err := post(url, size, chunked)
				OK(t, err)
				Contains(t, reply, want)
			}
		}
	}

	for input, want := range map[io.Reader]int{strings.NewReader(strings.Repeat("a", 4096)): 0, strings.NewReader(strings.Repeat("a", 4097)): 1} {
		cmd := capped(t, 256, dirs, "token", "set", "lab")
		cmd.Stdin = input
		if status, out := outcome(t, cmd); status != want || want == 1 && !strings.Contains(out, "4096 bytes") {
			t.Errorf("token set: got status %d, want %d:\n%s", status, want, out)
		}
	}
}

func TestLimitOfMetadata(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, spaces{}) // until the client has had enough
	}))
	defer mirror.Close()
	status, out := outcome(t, capped(t, 256, Site(t, cluster(Lab)), "fetch", "--mirror", mirror.URL))
	Equal(t, "the exit status", status, 1)
	Contains(t, out, "limit of 32 MiB")
}
