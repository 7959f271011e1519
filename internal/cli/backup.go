package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
)

// standardStream in place of a file's name means stdin or stdout.
const standardStream = "-"

type backupCommand struct {
	File string `arg:"" optional:"" default:"-" help:"Where to write it, with mode 0600. Default: stdout."`
}

func (c backupCommand) Run(ctx context.Context, e *env) error {
	if c.File == standardStream && isTerminal(e.stdout) {
		return usagef("a backup is not text; name a file, as in `rackwake backup ~/rackwake.tar.gz`")
	}
	backup, err := admin.Backup.Do(ctx, e.server, struct{}{})
	if errors.Is(err, admin.ErrNoServer) {
		backup, err = fleet.BackupStopped(e.dirs.State)
	}
	if err != nil {
		return err
	}
	if c.File == standardStream {
		_, err = e.stdout.Write(backup)
		return err
	}
	path, err := e.secretPath(c.File)
	if err != nil {
		return err
	}
	if old, err := os.Open(path); err == nil {
		defer old.Close()
		if _, err := gzip.NewReader(old); err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%s exists and is not a backup; name another file", c.File)
		}
	}
	if err := writeSecret(path, backup); err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "Wrote %s. It holds the server's keys, so keep it secret and out of git.\n", c.File)
	return nil
}
