package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// ignition is a config as served, with its files as they will be on the machine.
type ignition struct {
	text  string
	files Files
}

// fetchIgnition asks for a machine's config, as anyone on its network can.
func (c *cluster) fetchIgnition(ctx context.Context, t *testing.T, name string) ignition {
	t.Helper()
	address := lab.HTTPURL + "/ignition?mac=" + c.machine(ctx, t, name).MAC.String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	OK(t, err)
	status, body := c.send(t, request, nil)
	if status != http.StatusOK {
		t.Fatalf("GET %s: %d %s", address, status, body)
	}
	return ignition{text: string(body), files: Unpack(t, body, t.TempDir())}
}

// claim shows the ticket in config with a new key, and returns the reply.
func (c *cluster) claim(ctx context.Context, t *testing.T, config ignition) (status int, body []byte) {
	t.Helper()
	ticket := strings.TrimSpace(config.files["/etc/rackwake/ticket"])
	roots := x509.NewCertPool()
	if ticket == "" || !roots.AppendCertsFromPEM([]byte(config.files["/etc/rackwake/ca.pem"])) {
		t.Fatalf("the config lacks a ticket or a CA: %s", config.text)
	}
	key := make([]byte, 32)
	_, err := rand.Read(key)
	OK(t, err)

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, lab.JoinURL+"/v1/join", nil)
	OK(t, err)
	request.Header.Set("Rackwake-Ticket", ticket)
	request.Header.Set("Rackwake-Key", hex.EncodeToString(key))
	return c.send(t, request, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12})
}

func (c *cluster) send(t *testing.T, request *http.Request, trust *tls.Config) (status int, body []byte) {
	t.Helper()
	transport := &http.Transport{DialContext: c.lab.DialContext, TLSClientConfig: trust, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	OK(t, err)
	defer func() { OK(t, response.Body.Close()) }()
	body, err = io.ReadAll(response.Body)
	OK(t, err)
	return response.StatusCode, bytes.TrimSpace(body)
}
