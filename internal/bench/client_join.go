package bench

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackwake/rackwake/internal/render"
)

// joiners are machines that have their Ignition.
type joiners struct {
	address, token string
	// repeated counts the calls that had no answer.
	repeated atomic.Int64
}

// join claims the ticket in a machine's Ignition and reports ready. Each call has a TLS
// handshake of its own, as each is a run of curl on a real machine.
func (j *joiners) join(m machine, config []byte) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(fileIn(config, string(render.CAPath))) {
		return errors.New("its Ignition has no CA")
	}
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: m.addr().AsSlice()}}
	client := &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	credentials := http.Header{
		"Rackwake-Ticket": {string(bytes.TrimSpace(fileIn(config, string(render.TicketPath))))},
		"Rackwake-Key":    {fmt.Sprintf("%064x", int(m)+1)},
	}
	text, err := j.post(client, credentials, "/v1/join", "", http.StatusOK)
	if err != nil {
		return err
	}
	var delivery struct{ Token string }
	if json.Unmarshal(text, &delivery) != nil || delivery.Token != j.token {
		return fmt.Errorf("the join gave %s", text)
	}
	_, err = j.post(client, credentials, "/v1/report", `{"state": "ready"}`, http.StatusNoContent)
	return err
}

// post tries again after 2 s without an answer, as rackwake-call does.
func (j *joiners) post(client *http.Client, header http.Header, path, body string, status int) ([]byte, error) {
	for tries := 5; ; tries-- {
		request, err := http.NewRequest(http.MethodPost, "https://"+j.address+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = header
		reply, err := client.Do(request)
		if err != nil && tries > 1 {
			j.repeated.Add(1)
			time.Sleep(2 * time.Second)
			continue
		} else if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(reply.Body)
		if reply.Body.Close(); err == nil && reply.StatusCode != status {
			err = fmt.Errorf("%s: %s: %s", path, reply.Status, text)
		}
		return text, err
	}
}
