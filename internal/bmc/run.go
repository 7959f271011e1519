package bmc

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errInterrupted = errors.New("not tried, since the command was interrupted")

// Run carries the order out, and returns the results in the order of the targets. It
// also hands each to done as soon as it is known, one at a time.
//
// Once ctx ends it starts on no more machines. Those that it is switching it finishes,
// so that none is left off in the middle of a cycle.
func (o Order) Run(ctx context.Context, targets []Target, done func(Result)) []Result {
	work := ctx
	if o.Action != Status {
		work = context.WithoutCancel(ctx)
	}
	return o.each(ctx, targets, func(t Target) Result { return o.do(work, t) }, done)
}

func (o Order) each(ctx context.Context, targets []Target, do func(Target) Result, done func(Result)) []Result {
	results := make([]Result, len(targets))
	var mu sync.Mutex
	finish := func(i int, r Result) {
		mu.Lock()
		defer mu.Unlock()
		results[i] = r
		done(r)
	}

	var running sync.WaitGroup
	var next time.Time
	slots := make(chan struct{}, o.Parallel)
	for i, t := range targets {
		if t.Fault != nil {
			finish(i, t.result(t.Fault))
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
		}
		if !pause(ctx, time.Until(next)) {
			finish(i, t.result(errInterrupted))
			continue
		}
		next = time.Now().Add(o.Stagger)
		running.Go(func() {
			finish(i, do(t))
			<-slots
		})
	}
	running.Wait()
	return results
}
