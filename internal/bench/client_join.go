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

	"github.com/rackwake/rackwake/internal/render"
)

// join claims the ticket in a machine's Ignition and reports ready. Each call has a TLS
// handshake of its own, as each is a run of curl on a real machine.
func join(m machine, address string, config []byte, token string) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(fileIn(config, string(render.CAPath))) {
		return errors.New("its Ignition has no CA")
	}
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: m.addr().AsSlice()}}
	client := http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	post := func(path, body string, status int) ([]byte, error) {
		request, err := http.NewRequest(http.MethodPost, "https://"+address+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Rackwake-Ticket", string(bytes.TrimSpace(fileIn(config, string(render.TicketPath)))))
		request.Header.Set("Rackwake-Key", fmt.Sprintf("%064x", int(m)+1))
		reply, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		if err == nil && reply.StatusCode != status {
			err = fmt.Errorf("%s: %s: %s", path, reply.Status, text)
		}
		return text, err
	}

	text, err := post("/v1/join", "", http.StatusOK)
	if err != nil {
		return err
	}
	var delivery struct{ Token string }
	if json.Unmarshal(text, &delivery) != nil || delivery.Token != token {
		return fmt.Errorf("the join gave %s", text)
	}
	_, err = post("/v1/report", `{"state": "ready"}`, http.StatusNoContent)
	return err
}
