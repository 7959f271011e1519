package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/coreos/go-semver/semver"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/mac"
)

const plainText = "text/plain; charset=utf-8"

func (h handlers) health(w http.ResponseWriter, r *http.Request) {
	h.send(w, r, plainText, []byte("ok\n"), nil)
}

func (h handlers) chain(w http.ResponseWriter, r *http.Request) {
	h.send(w, r, plainText, ipxe.Chain(h.fleet.BootURL), nil)
}

func (h handlers) script(w http.ResponseWriter, r *http.Request) {
	var script []byte
	nic, err := queryMAC(r)
	if err == nil {
		script, err = h.fleet.BootScript(nic, peer(r))
	}
	h.send(w, r, plainText, script, err)
}

func (h handlers) ignition(w http.ResponseWriter, r *http.Request) {
	var config []byte
	nic, err := queryMAC(r)
	if err == nil {
		config, err = h.fleet.Ignition(nic, peer(r), acceptedSpec(r))
	}
	h.send(w, r, "application/json", config, err)
}

func (h handlers) installer(w http.ResponseWriter, r *http.Request) {
	var config []byte
	nic, err := queryMAC(r)
	if err == nil {
		config, err = h.fleet.Installer(nic, peer(r))
	}
	h.send(w, r, "application/json", config, err)
}

func queryMAC(r *http.Request) (mac.Addr, error) {
	nic, err := mac.Parse(r.URL.Query().Get("mac"))
	if err != nil {
		return nic, &fleet.Refusal{Ground: fleet.Malformed, Reason: "the query's mac is " + err.Error()}
	}
	return nic, nil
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

func (h handlers) send(w http.ResponseWriter, r *http.Request, contentType string, body []byte, err error) {
	if err != nil {
		status, message := h.failure(w, r, err)
		http.Error(w, message, status)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // a client that has gone will ask again
}
