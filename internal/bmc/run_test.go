package bmc

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestLimitAndStagger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takes := map[string]time.Duration{"a": 20 * time.Second, "b": 5 * time.Second, "c": time.Second, "d": 3 * time.Second}
		targets := []Target{{Name: "a"}, {Name: "none", Fault: errors.New("no bmc")}, {Name: "b"}, {Name: "c"}, {Name: "d"}}
		began := time.Now()
		var log Buffer
		results := Order{Parallel: 2, Stagger: 2 * time.Second}.each(t.Context(), targets, func(m Target) Result {
			fmt.Fprintf(&log, "%s@%s ", m.Name, time.Since(began))
			<-time.After(takes[m.Name]) // on the bubble's clock
			return m.result(nil)
		}, func(r Result) {
			if r.Err == nil {
				fmt.Fprintf(&log, "/%s ", r.Name)
			}
		})
		// b waits for the stagger, c for a slot, and d for the stagger after c.
		Equal(t, "the course", log.String(), "a@0s b@2s /b c@7s /c d@9s /d /a ")
		for i, r := range results {
			Equal(t, "result", r, targets[i].result(targets[i].Fault))
		}
	})
}

// A stuck machine takes every order, and stays on.
type stuck struct {
	controller
	sent []signal
}

func (*stuck) state(context.Context) (State, error) { return On, nil }

func (s *stuck) send(_ context.Context, what signal) error {
	s.sent = append(s.sent, what)
	return nil
}

func TestACycleThatCutsNoPowerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &stuck{}
		j := job{Order: Order{Action: Cycle, Timeout: time.Minute}, bmc: m}
		ctx, cancel := context.WithTimeout(t.Context(), j.Timeout)
		defer cancel()
		Contains(t, fmt.Sprint(j.run(ctx)), "not off within 1m0s, and was last seen on")
		Equal(t, "signals", fmt.Sprint(m.sent), fmt.Sprint([]signal{switchOff}))
	})
}
