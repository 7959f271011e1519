package main

import (
	"fmt"
	"io"
	"log"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
)

// progress narrates the demo, with the time since its start on each line. It is
// safe for concurrent use.
type progress struct {
	out   *log.Logger
	start time.Time
}

func newProgress(w io.Writer) *progress {
	return &progress{out: log.New(w, "", 0), start: time.Now()}
}

func (p *progress) say(format string, args ...any) {
	p.out.Printf("%4.0fs  %s\n", time.Since(p.start).Seconds(), fmt.Sprintf(format, args...))
}

func (p *progress) event(e lab.Event) {
	p.say("  %-6s %-10s %s", e.Machine, e.Kind, e.Message)
}
