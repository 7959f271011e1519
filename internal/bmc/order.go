package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackwake/rackwake/internal/site"
)

// An Action is what to do to a machine's power.
type Action string

// The actions.
const (
	Status   Action = "status"
	PowerOn  Action = "on"
	PowerOff Action = "off"
	Cycle    Action = "cycle"
)

// An Order is what to do to each machine, and at what pace.
type Order struct {
	Action Action
	// Netboot makes the next boot, and only that, one from the network. With Status it
	// only asks whether that could be done.
	Netboot bool

	// Parallel is the most machines at once, and Stagger the least time between two starts.
	Parallel int
	Stagger  time.Duration
	// Timeout is for each machine, from its own start.
	Timeout time.Duration
	// Rest is how long a cycle leaves a machine off.
	Rest time.Duration
}

// A Result is how one machine fared.
type Result struct {
	Name string
	// Address is empty if it has no BMC.
	Address string
	// Was and Power are the first and the last state that its BMC gave, if any.
	Was, Power State
	// Changed says that its BMC took an order to switch.
	Changed bool
	// Netboot says that a one-time network boot was set, in Mode if that is known.
	Netboot bool
	Mode    site.BootMode
	Err     error
}

func (t Target) result(err error) Result {
	r := Result{Name: t.Name, Err: err}
	if t.bmc != nil {
		r.Address = t.bmc.String()
	}
	return r
}

// A job is an order for one machine.
type job struct {
	Order
	Result
	bmc controller
}

func (o Order) do(ctx context.Context, t Target) Result {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	j := job{Order: o, Result: t.result(nil)}
	var err error
	if j.bmc, err = t.connect(ctx); err == nil {
		defer j.bmc.close()
		err = j.run(ctx)
	}
	if err != nil {
		j.Err = fmt.Errorf("%s: %w", j.Address, err)
	}
	return j.Result
}

func (j *job) run(ctx context.Context) error {
	if err := j.look(ctx); err != nil {
		return err
	}
	switch j.Was = j.Power; j.Action {
	case PowerOn:
		return j.on(ctx)
	case PowerOff:
		return j.reach(ctx, Off, switchOff)
	case Cycle:
		return j.cycle(ctx)
	default:
		if j.Order.Netboot {
			return j.bmc.canNetboot(ctx)
		}
		return nil
	}
}

func (j *job) look(ctx context.Context) error {
	state, err := j.bmc.state(ctx)
	if err == nil {
		j.Power = state
	}
	return err
}

func (j *job) on(ctx context.Context) error {
	if j.Power == poweringOff {
		if err := j.await(ctx, Off); err != nil {
			return err
		}
	}
	if err := j.setNetboot(ctx); err != nil {
		return err
	}
	if j.Power == poweringOn {
		return j.await(ctx, On)
	}
	return j.reach(ctx, On, switchOn)
}

// cycle is off and then on, not the BMC's own cycle: that may do nothing to a machine
// that is off, runs twice if a packet is repeated, and cannot be seen to have happened.
func (j *job) cycle(ctx context.Context) error {
	if j.Power == Off {
		return j.on(ctx)
	}
	// First, so that a BMC that refuses it leaves the machine running. It is set again
	// before the start, since IPMI's flags may last only 60 s.
	if err := j.setNetboot(ctx); err != nil {
		return err
	}
	err := j.reach(ctx, Off, switchOff)
	if errors.Is(err, errors.ErrUnsupported) {
		if err = j.bmc.send(ctx, restart); err != nil {
			return err
		}
		j.Changed = true
		return j.await(ctx, On)
	} else if err != nil {
		return err
	}
	pause(ctx, j.Rest)
	if err := j.on(ctx); err != nil {
		return fmt.Errorf("it was switched off, and has not come on again: %w", err)
	}
	return nil
}

func (j *job) setNetboot(ctx context.Context) error {
	if !j.Order.Netboot {
		return nil
	}
	mode, err := j.bmc.netbootOnce(ctx)
	if j.Result.Netboot, j.Mode = err == nil, mode; err != nil {
		return fmt.Errorf("cannot set a network boot: %w", err)
	}
	return nil
}

// reach sends nothing to a machine that is there already, since many BMCs refuse that.
func (j *job) reach(ctx context.Context, want State, s signal) error {
	if j.Power == want {
		return nil
	}
	// The reply may be lost, or the machine may have got there by itself.
	if err := j.bmc.send(ctx, s); err != nil && (j.look(ctx) != nil || j.Power != want) {
		return fmt.Errorf("cannot switch it %s: %w", want, err)
	}
	j.Changed = true
	return j.await(ctx, want)
}

// await outlasts errors, since a BMC may stop answering while the power changes.
func (j *job) await(ctx context.Context, want State) error {
	for wait := firstPoll; ; wait = min(2*wait, slowestPoll) {
		if j.look(ctx) == nil && j.Power == want {
			return nil
		}
		if !pause(ctx, wait) {
			return fmt.Errorf("it was not %s within %s, and was last seen %s; look at its console, or raise --timeout", want, j.Timeout, j.Power)
		}
	}
}

const firstPoll, slowestPoll = 100 * time.Millisecond, time.Second

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
