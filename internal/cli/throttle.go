package cli

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/matchbox"
)

const (
	// stepBurst lines of one kind are logged at once, which is enough for a boot storm, and
	// troubleBurst if they are warnings or errors. After that, one a second is.
	stepBurst    = 2000
	troubleBurst = 100
	// maxKinds is how many kinds of line are told apart. Each of a site's errors is its own.
	maxKinds = 256
	// tallyDelay is how long after a line is left out the log says how many were.
	tallyDelay = 5 * time.Second
)

// A throttle keeps the network from filling the log. It passes every line of the audit trail.
type throttle struct {
	slog.Handler
	*quotas
}

// A lineKind is the lines that share a quota. Those of listed machines have their own, which
// no stranger can use up.
type lineKind struct {
	message string
	listed  bool
}

type quotas struct {
	tallies *slog.Logger

	mu       sync.Mutex
	limiters *lru.Cache[lineKind, *rate.Limiter]
	leftOut  map[string]int // by message
}

func throttled(h slog.Handler) slog.Handler {
	limiters, _ := lru.New[lineKind, *rate.Limiter](maxKinds) // only a size below 1 is refused
	return throttle{h, &quotas{tallies: slog.New(h), limiters: limiters, leftOut: map[string]int{}}}
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.quotas}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.quotas}
}

func (t throttle) Handle(ctx context.Context, r slog.Record) error {
	if audited(r.Message) || t.allow(r) {
		return t.Handler.Handle(ctx, r)
	}
	return nil
}

// audited reports whether a line tells of a change: to the ledger, or by an operator.
func audited(message string) bool {
	return fleet.IsAudited(ledger.EventKind(message)) || message == matchbox.ChangedMessage || message == admin.RotatedMessage
}

func (q *quotas) allow(r slog.Record) bool {
	kind := lineKind{message: r.Message}
	r.Attrs(func(first slog.Attr) bool {
		// A group's machine goes by its MAC, and no name has a colon.
		kind.listed = first.Key == "machine" && !strings.Contains(first.Value.String(), ":")
		return false
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	limiter, known := q.limiters.Get(kind)
	if !known {
		if limiter = rate.NewLimiter(1, stepBurst); r.Level >= slog.LevelWarn {
			limiter = rate.NewLimiter(1, troubleBurst)
		}
		q.limiters.Add(kind, limiter)
	}
	if limiter.AllowN(r.Time, 1) {
		return true
	}
	if len(q.leftOut) == 0 {
		time.AfterFunc(tallyDelay, q.tally)
	}
	q.leftOut[r.Message]++
	return false
}

// tally logs how many lines were left out since it last did.
func (q *quotas) tally() {
	q.mu.Lock()
	leftOut := q.leftOut
	q.leftOut = map[string]int{}
	q.mu.Unlock()
	for message, count := range leftOut {
		q.tallies.Warn("lines were left out of the log", "like", message, "count", count)
	}
}
