package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// ignition is a config as served, with its files as they will be on the machine.
type ignition struct {
	text  string
	files map[string]string
}

// fetchIgnition asks for a machine's config, as anyone on its network can.
func (c *cluster) fetchIgnition(ctx context.Context, t *testing.T, name string) ignition {
	t.Helper()
	address := lab.HTTPURL + "/ignition?mac=" + c.machine(ctx, t, name).MAC
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	OK(t, err)
	status, body := c.send(t, request, nil)
	if status != http.StatusOK {
		t.Fatalf("GET %s: %d %s", address, status, body)
	}

	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source, Compression string }
			}
		}
	}
	OK(t, json.Unmarshal(body, &config))
	files := map[string]string{}
	for _, file := range config.Storage.Files {
		files[file.Path] = decodeContents(t, file.Contents.Source, file.Contents.Compression)
	}
	return ignition{text: string(body), files: files}
}

func decodeContents(t *testing.T, source, compression string) string {
	t.Helper()
	header, data, _ := strings.Cut(source, ",")
	data, err := url.PathUnescape(data)
	OK(t, err)
	var r io.Reader = strings.NewReader(data)
	if strings.HasSuffix(header, ";base64") {
		r = base64.NewDecoder(base64.StdEncoding, r)
	}
	if compression == "gzip" {
		r, err = gzip.NewReader(r)
		OK(t, err)
	}
	contents, err := io.ReadAll(r)
	OK(t, err)
	return string(contents)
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
