package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestRemoteClient(t *testing.T) {
	d := newDoor(t)
	token := d.admit("{}")
	dir := Site(t, Files{"token": "\ufeff" + token + "\r\n", "utf-16": "\xff\xfe" + strings.Join(strings.Split(token+"\r\n", ""), "\x00") + "\x00", "wrong": strings.Repeat("A", 26), "empty": ""}).Data
	serve := func(h http.Handler) *httptest.Server {
		s := httptest.NewServer(h)
		t.Cleanup(s.Close)
		return s
	}
	server := serve(d.gate.Handler())
	elsewhere := serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	redirect := serve(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	status := func(url, file string) (fleet.Status, error) {
		return admin.Status.Do(t.Context(), admin.NewRemoteClient(admin.Remote{URL: url, TokenFile: filepath.Join(dir, file)}), fleet.Selection{})
	}

	for _, file := range []string{"token", "utf-16"} {
		got, err := status(server.URL+"/", file)
		OK(t, err)
		Equal(t, "rows", len(got.Rows), 3)
	}
	for _, c := range [][3]string{
		{server.URL, "wrong", "missing or wrong"},
		{server.URL, "empty", "does not hold an admin token"},
		{server.URL, "missing", "--admin-token-file"},
		{server.URL + "/#token=" + token, "token", "nothing more"},
		{strings.TrimPrefix(server.URL, "http://"), "token", "write it as in"},
		{strings.Replace(server.URL, "http", "https", 1), "token", "does not speak TLS"},
		{redirect.URL, "token", "answered 307"},
		// With no token to read, these could not be called even if the check were gone.
		{"http://boot.invalid:8090", "missing", "in the clear"},
		{"http://192.0.2.1:8090", "missing", "in the clear"},
	} {
		_, err := status(c[0], c[1])
		Contains(t, fmt.Sprint(err), c[2])
		Equal(t, "the error holds the token", strings.Contains(fmt.Sprint(err), token), false)
	}

	server.Close()
	_, err := status(server.URL, "token")
	Equal(t, "unreachable", errors.Is(err, admin.ErrUnreachable), true)
	Equal(t, "taken for a stopped local server", errors.Is(err, admin.ErrNoServer), false)
}
