package web

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/coreos/go-semver/semver"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/ipxe"
)

const jsonType = "application/json"

// A config is what a route gives a request.
type config func(fleet.Request) ([]byte, error)

func (h handlers) home(fleet.Request) ([]byte, error) {
	if h.fleet.DropIn {
		return []byte("matchbox\n"), nil // Typhoon's tutorial checks for it
	}
	return []byte("rackwake\n"), nil
}

func (h handlers) chain(r fleet.Request) ([]byte, error) {
	if h.fleet.DropIn {
		return ipxe.Inspect(), nil
	}
	return ipxe.Chain(h.fleet.FrontAt(r.From.Via).BootURL, h.fleet.OtherBootURLs()...), nil
}

func (h handlers) answer(kind groups.Kind) config {
	return func(r fleet.Request) ([]byte, error) {
		r.Kind = kind
		return h.fleet.Answer(r)
	}
}

func (h handlers) installer(r fleet.Request) ([]byte, error) {
	return h.fleet.Installer(r.Query.Labels.MAC(), r.From)
}

// signed returns the signature of a config in its place.
func (h handlers) signed(c config, armored bool) config {
	return func(r fleet.Request) ([]byte, error) {
		r.ToSign = true
		text, err := c(r)
		if err != nil {
			return nil, err
		}
		return h.fleet.Signer.Sign(text, armored)
	}
}

// acceptedSpec returns the newest spec that Ignition says it reads, or nil.
func acceptedSpec(r *http.Request) *semver.Version {
	_, rest, isIgnition := strings.Cut(r.Header.Get("Accept"), "ignition+json;version=")
	if !isIgnition {
		return nil
	}
	text, _, _ := strings.Cut(rest, ",")
	spec, _ := semver.NewVersion(text) // nil if it is no version
	return spec
}

// A room is memory for an answer. A config has tens of KiB, and with new memory for each,
// collecting garbage would cost more than sending it.
type room [64 << 10]byte

func (h handlers) plain(c config) http.HandlerFunc {
	return h.serve("text/plain; charset=utf-8", c)
}

func (h handlers) serve(contentType string, c config) http.HandlerFunc {
	rooms := sync.Pool{New: func() any { return new(room) }}
	return func(w http.ResponseWriter, r *http.Request) {
		own, _ := rooms.Get().(*room) // it holds nothing else
		defer rooms.Put(own)
		body, err := c(fleet.Request{Query: groups.ParseQuery(r.URL.RawQuery), From: fleet.PeerOf(r), Knows: acceptedSpec(r), Room: own[:]})
		h.send(w, r, contentType, body, err)
	}
}

func (h handlers) send(w http.ResponseWriter, r *http.Request, contentType string, body []byte, err error) {
	if err != nil {
		status, message := h.failure(w, r, err)
		http.Error(w, message, status)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff") // a template may echo the query
	_, _ = w.Write(body)                                // a client that has gone will ask again
}
