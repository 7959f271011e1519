package fleet

import (
	"context"
	"time"

	"github.com/rackwake/rackwake/internal/problem"
)

// watchLedger logs, until ctx ends, when the ledger stops taking writes and when it
// takes them again.
func (f *Fleet) watchLedger(ctx context.Context) {
	for failing, tick := false, time.Tick(time.Second); ; {
		err := f.ledger.Trouble()
		if err != nil && !failing {
			f.Log.Error("installs, claims and new leases must wait; installed machines still boot", "error", err)
		} else if err == nil && failing {
			f.Log.Info("the ledger takes writes again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (f *Fleet) ledgerErrors() (errs problem.List) {
	if err := f.ledger.Trouble(); err != nil {
		errs.Errorf(problem.Place{File: "ledger"}, "%v", err)
	}
	return errs
}
