// Package metrics owns what Prometheus is told: every name and label. No label names a
// machine, and none takes its value from the network.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// An Outcome is one thing that is counted.
type Outcome int

// The outcomes.
const (
	DHCPOffer Outcome = iota
	DHCPAck
	DHCPNak
	DHCPUnlisted
	DHCPSilent
	DHCPError
	TFTPSent
	TFTPAborted
	TFTPMissing
	TFTPBusy
	ClaimMalformed
	ClaimUnauthenticated
	ClaimForbidden
	ClaimConflict
	ClaimSpent
	ReloadClean
	ReloadBroken
	ReloadFailed
	outcomes
)

// A Meter counts what one server does. A nil one counts nothing.
type Meter struct {
	registry *prometheus.Registry
	counters [outcomes]prometheus.Counter
	requests *prometheus.CounterVec
	steps    *prometheus.HistogramVec
}

// New returns a meter that takes a census at each scrape.
func New(census func() (Census, error)) *Meter {
	m := &Meter{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(censusCollector(census), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	// Each series exists from the start, or a rate would miss its first step.
	family := func(name, help, label string, values map[Outcome]string) {
		counters := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for outcome, value := range values {
			m.counters[outcome] = counters.WithLabelValues(value)
		}
	}
	family("rackwake_dhcp_requests_total", "DHCP requests, by how they were answered.", "outcome", map[Outcome]string{
		DHCPOffer: "offer", DHCPAck: "ack", DHCPNak: "nak", DHCPUnlisted: "unlisted", DHCPSilent: "silent", DHCPError: "error",
	})
	family("rackwake_tftp_transfers_total", "TFTP reads, by how they ended.", "outcome", map[Outcome]string{
		TFTPSent: "sent", TFTPAborted: "aborted", TFTPMissing: "missing", TFTPBusy: "busy",
	})
	family("rackwake_claims_refused_total", "Requests to join that were refused, and not only told to wait.", "reason", map[Outcome]string{
		ClaimMalformed: "malformed", ClaimUnauthenticated: "unauthenticated", ClaimForbidden: "forbidden", ClaimConflict: "conflict", ClaimSpent: "spent",
	})
	family("rackwake_site_reloads_total", "Loads of the cluster files and network.yaml.", "outcome", map[Outcome]string{
		ReloadClean: "clean", ReloadBroken: "broken", ReloadFailed: "failed",
	})
	m.requests = with.NewCounterVec(prometheus.CounterOpts{Name: "rackwake_http_requests_total", Help: "Requests to the machines' listeners."},
		[]string{"listener", "route", "code"})
	m.steps = with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rackwake_step_duration_seconds", Help: "The time from a step of a boot to the next.",
		Buckets: []float64{0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800},
	}, []string{"step"})
	return m
}

// Count counts an outcome.
func (m *Meter) Count(o Outcome) {
	if m != nil {
		m.counters[o].Inc()
	}
}

// A Listener is one of the two that machines ask.
type Listener string

// The listeners.
const (
	Boot Listener = "boot"
	Join Listener = "join"
)

// Request counts a request by the pattern of its route, never by its path.
func (m *Meter) Request(l Listener, route string, status int) {
	if m != nil {
		m.requests.WithLabelValues(string(l), route, strconv.Itoa(status)).Inc()
	}
}

// Step notes how long a step took.
func (m *Meter) Step(name string, took time.Duration) {
	if m != nil {
		m.steps.WithLabelValues(name).Observe(took.Seconds())
	}
}

// Handler serves /metrics. If the census fails, so does the scrape.
func (m *Meter) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
