package main

import (
	"fmt"
	"io"
	"log"
	"sync"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
)

// progress narrates the demo, with the time since its start on each line. It is
// safe for concurrent use.
type progress struct {
	out   *log.Logger
	start time.Time

	mu    sync.Mutex
	kinds map[string]int
}

func newProgress(w io.Writer) *progress {
	return &progress{out: log.New(w, "", 0), start: time.Now(), kinds: map[string]int{}}
}

func (p *progress) say(format string, args ...any) {
	p.out.Printf("%4.0fs  %s\n", time.Since(p.start).Seconds(), fmt.Sprintf(format, args...))
}

func (p *progress) event(e lab.Event) {
	p.say("  %-6s %-10s %s", e.Machine, e.Kind, e.Message)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kinds[e.Kind]++
}

// shown counts the events of one kind so far.
func (p *progress) shown(kind string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.kinds[kind]
}
