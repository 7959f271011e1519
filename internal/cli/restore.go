package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rackwake/rackwake/internal/fleet"
)

type restoreCommand struct {
	File    string      `arg:"" optional:"" default:"-" help:"What backup wrote. Default: stdin."`
	Consent consent     `embed:""`
	Etcd    etcdOptions `embed:"" group:"Several servers"`
}

func (c restoreCommand) Run(ctx context.Context, e *env) error {
	if e.server.IsRemote() {
		return usagef("restore works on this host's state directory; run it on the server, without --admin-url")
	}
	etcd, err := c.Etcd.config()
	if err != nil {
		return err
	}
	backup := e.stdin
	if c.File != standardStream {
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
	question := "Put the backup in place of the ledger and keys in " + e.dirs.State
	if etcd != nil {
		question += ", and of any ledger at " + etcd.String()
	}
	restoration := fleet.Restoration{State: e.dirs.State, Etcd: etcd, Now: time.Now(), Agree: func() error { return c.Consent.ask(e, question) }}
	restored, err := restoration.From(ctx, backup)
	if err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "Restored %s. No disk that holds data will be wiped without a new reprovision.\n", count(restored.Records, "record"))
	if restored.Replaced != "" {
		fmt.Fprintf(e.stdout, "What was there is in %s.\n", restored.Replaced)
	}
	if restored.Unsaved != nil {
		fmt.Fprintf(e.stderr, "warning: the ledger that etcd had could not be kept: %v\n", restored.Unsaved)
	}
	if etcd != nil {
		fmt.Fprintf(e.stdout, "The ledger is at %s. Give every server this one's keys.json, and the same --etcd.\n", etcd)
	}
	return nil
}
