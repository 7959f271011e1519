package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/rackwake/rackwake/internal/fleet"
)

type restoreCommand struct {
	File    string  `arg:"" optional:"" default:"-" help:"What backup wrote. Default: stdin."`
	Consent consent `embed:""`
}

func (c restoreCommand) Run(e *env) error {
	if e.server.IsRemote() {
		return usagef("restore works on this host's state directory; run it on the server, without --admin-url")
	}
	backup := e.stdin
	if c.File != standardStream {
		var err error
		if backup, err = os.Open(c.File); err != nil {
			return err
		}
		defer backup.Close()
	}
	if e.service.rootIn(e.dirs.State) {
		if err := becomeOwner(e.dirs.State); err != nil {
			return fmt.Errorf("cannot act as the owner of %s: %w", e.dirs.State, err)
		}
	}
	restored, err := fleet.Restore(e.dirs.State, backup, time.Now(), func() error {
		return c.Consent.ask(e, "Put the backup in place of the ledger and keys in "+e.dirs.State)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "Restored %s. No disk that holds data will be wiped without a new reprovision.\n", count(restored.Records, "record"))
	if restored.Replaced != "" {
		fmt.Fprintf(e.stdout, "What was there is in %s.\n", restored.Replaced)
	}
	return nil
}
