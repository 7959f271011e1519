package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A Census is how things stand at one moment.
type Census struct {
	Machines map[Standing]int
	Problems map[Trouble]int
	Secrets  []Secret
	// Unknown counts the unlisted machines, and SiteErrors the errors in the site's files.
	Unknown, SiteErrors int
	LedgerFails         bool
	// The other servers that are running have the same site, or a different one.
	SameServers, DifferentServers int
}

// A Standing is a state of one role in one cluster.
type Standing struct{ Cluster, Role, State string }

// A Trouble is a problem in one cluster.
type Trouble struct{ Cluster, Problem string }

// A Secret is one that a cluster has stored. Left is negative once it has expired.
type Secret struct {
	Cluster, Kind string
	Age, Left     time.Duration
}

var (
	machines   = prometheus.NewDesc("rackwake_machines", "Listed machines, by state.", []string{"cluster", "role", "state"}, nil)
	problems   = prometheus.NewDesc("rackwake_machine_problems", "Listed machines, by their gravest problem.", []string{"cluster", "problem"}, nil)
	secretAge  = prometheus.NewDesc("rackwake_secret_age_seconds", "The time since a secret was stored.", []string{"cluster", "kind"}, nil)
	secretLeft = prometheus.NewDesc("rackwake_secret_remaining_seconds", "The time until a secret expires.", []string{"cluster", "kind"}, nil)
	unknown    = prometheus.NewDesc("rackwake_unknown_machines", "Unlisted machines that have tried to netboot.", nil, nil)
	siteErrors = prometheus.NewDesc("rackwake_site_errors", "Errors in the site's files as they are now.", nil, nil)
	ledgerUp   = prometheus.NewDesc("rackwake_ledger_up", "Whether the ledger takes writes.", nil, nil)
	others     = prometheus.NewDesc("rackwake_other_servers", "Other running servers of the same ledger.", []string{"site"}, nil)
)

type censusCollector func() (Census, error)

func (censusCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{machines, problems, secretAge, secretLeft, unknown, siteErrors, ledgerUp, others} {
		out <- desc
	}
}

func (take censusCollector) Collect(out chan<- prometheus.Metric) {
	c, err := take()
	if err != nil {
		out <- prometheus.NewInvalidMetric(machines, err)
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for s, n := range c.Machines {
		gauge(machines, float64(n), s.Cluster, s.Role, s.State)
	}
	for t, n := range c.Problems {
		gauge(problems, float64(n), t.Cluster, t.Problem)
	}
	for _, s := range c.Secrets {
		gauge(secretAge, s.Age.Seconds(), s.Cluster, s.Kind)
		gauge(secretLeft, s.Left.Seconds(), s.Cluster, s.Kind)
	}
	gauge(unknown, float64(c.Unknown))
	gauge(siteErrors, float64(c.SiteErrors))
	gauge(ledgerUp, map[bool]float64{false: 1, true: 0}[c.LedgerFails])
	gauge(others, float64(c.SameServers), "same")
	gauge(others, float64(c.DifferentServers), "different")
}
