package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/fetch"
	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

type fetchCommand struct {
	Mirror  string `placeholder:"URL" help:"A copy of upstream, with the same paths."`
	Keyring string `placeholder:"FILE" help:"The OpenPGP keys to trust. Default: those that Fedora publishes."`
}

func (c fetchCommand) Run(ctx context.Context, e *env) error {
	f := &fetch.Fetcher{Assets: e.dirs.Assets, Client: http.DefaultClient, KeyringFile: c.Keyring, Out: e.stdout}
	if c.Mirror != "" {
		var err error
		if f.Mirror, err = url.Parse(c.Mirror); err != nil || f.Mirror.Host == "" || f.Mirror.Scheme != "http" && f.Mirror.Scheme != "https" {
			return usagef("--mirror is not a URL; write it as in https://mirror.example.com/rackwake")
		}
	}
	if isTerminal(e.stderr) {
		f.Bars = e.stderr
	}

	// A release can be fetched while a snippet is still being mended.
	s := site.Load(e.dirs)
	e.report(s.Problems.Errors())
	releases := s.Releases()
	if len(releases) == 0 {
		return errors.New("there is nothing to fetch; list a machine and pin os_version in a cluster file")
	}
	var outcome error
	note := func(err error) {
		if err == nil {
			return
		}
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(e.stderr, strings.TrimSpace(problem.Printable(line)))
		}
		outcome = errors.New("not every file is in place and verified")
	}
	for _, r := range releases {
		note(f.OS(ctx, r))
		if newer, exists := f.Newer(r); exists {
			fmt.Fprintf(e.stdout, "%s: the %s stream has a newer release for %s, %s; to use it, change os_version and fetch again\n", r.PinnedAt, r.Stream, r.Arch, problem.Printable(newer))
		}
	}
	for _, d := range s.Downloads() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		note(f.Download(ctx, d))
	}
	if outcome == nil && slices.ContainsFunc(s.Machines, func(m *site.Machine) bool { return !m.Cluster.NeedsKnown() }) {
		return errors.New("what a profile needs was not fetched; mend the errors above, and fetch again")
	}
	return outcome
}
