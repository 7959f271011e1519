package bmc

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/site"
)

const (
	connectPatience = 10 * time.Second
	replyPatience   = 30 * time.Second
	largestReply    = 4 << 20
)

var (
	errElsewhere = errors.New("it points to another host or to plain HTTP, where the password must not follow; give the address that it serves Redfish on")
	errRedirect  = errors.New("it redirects in a way that cannot be followed; give the address that it serves Redfish on")
)

// A login adds the password to requests for one BMC, and lets no other request out,
// whether a redirect or a link asks for it. Basic authentication leaves no session
// behind, of which a BMC has room for only a few.
type login struct {
	Target
	transport *http.Transport
}

func (t Target) httpClient() *http.Client {
	return &http.Client{
		// With no proxy: one that is set for the internet does not lead to a BMC.
		Transport: login{t, &http.Transport{
			DialContext:     (&net.Dialer{Timeout: connectPatience}).DialContext,
			TLSClientConfig: t.tlsConfig(), TLSHandshakeTimeout: connectPatience, DisableKeepAlives: true,
		}},
		Timeout: replyPatience,
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			// After a 301, 302 or 303 an order would become a GET, and seem to succeed.
			if next.Method != via[0].Method || len(via) > 5 {
				return errRedirect
			}
			return nil
		},
	}
}

func (l login) RoundTrip(r *http.Request) (*http.Response, error) {
	to := net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "443"))
	if r.URL.Scheme != "https" || !strings.EqualFold(to, l.bmc.HostPort()) {
		return nil, errElsewhere
	}
	r = r.Clone(r.Context())
	r.SetBasicAuth(l.bmc.Username, *l.password)
	r.Header.Set("OData-Version", "4.0")
	reply, err := l.transport.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, largestReply)
	}
	return reply, err
}

func (t Target) tlsConfig() *tls.Config {
	if t.bmc.Pin == (site.Fingerprint{}) {
		return &tls.Config{RootCAs: t.roots}
	}
	// A BMC's own certificate seldom has its name or a true date, so the pin stands for all.
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		if shown := site.Fingerprint(sha256.Sum256(s.PeerCertificates[0].Raw)); shown != t.bmc.Pin {
			return fmt.Errorf("its certificate is not the pinned one, so no password was sent; if you know why it changed, set `certificate_sha256: %s` (%s)", shown, t.bmc.Place)
		}
		return nil
	}}
}

func (t Target) errUntrusted(e *tls.CertificateVerificationError) error {
	return fmt.Errorf("its certificate is not trusted (%w), so no password was sent; compare this with what the BMC itself shows, and add `certificate_sha256: %s` to the bmc (%s)",
		e.Err, site.Fingerprint(sha256.Sum256(e.UnverifiedCertificates[0].Raw)), t.bmc.Place)
}
