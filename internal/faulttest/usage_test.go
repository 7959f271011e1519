package faulttest

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/rackwake/rackwake/internal/admin"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// withMetrics is the flag that a server needs for metric.
const withMetrics = "--admin-address=127.0.0.1:8090"

// metric returns the value of a series, or 0 if there is none yet.
func (s *server) metric(series string) int {
	s.t.Helper()
	access := call(s, admin.Admit, admin.AdmitRequest{})
	scrape := ask(s.t.Context(), nil, http.MethodGet, access.URL+"/metrics", "", http.Header{"Authorization": {"Bearer " + access.MetricsToken}})
	OK(s.t, scrape.is(http.StatusOK))
	return sum(scrape.body, `(?m)^`+regexp.QuoteMeta(series)+` (\S+)$`)
}

// sum adds up the numbers that a pattern captures.
func sum(text, pattern string) (total int) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(match[1], 64)
		total += int(n)
	}
	return total
}

// A usage is what a server holds.
type usage struct {
	// peakMB is the most that has been resident.
	goroutines, descriptors, peakMB, logLines int
}

func (s *server) usage() usage {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	OK(s.t, err)
	return usage{s.metric("go_goroutines"), s.metric("process_open_fds"), sum(string(status), `VmHWM:\s+(\d+)`) >> 10, strings.Count(s.log.String(), "\n")}
}

func (s *server) usesAtMost(most usage) {
	s.t.Helper()
	u := s.usage()
	if s.t.Logf("the server uses %+v", u); u.goroutines > most.goroutines || u.descriptors > most.descriptors || u.peakMB > most.peakMB || u.logLines > most.logLines {
		s.t.Errorf("that is more than %+v", most)
	}
}

// settles waits until the server has let go of its clients.
func (s *server) settles() {
	s.t.Helper()
	Until(s.t, patience, "the server to let go", func() bool { return s.metric("go_goroutines") < 100 && s.metric("process_open_fds") < 50 })
}
