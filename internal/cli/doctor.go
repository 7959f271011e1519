package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/doctor"
	"github.com/rackwake/rackwake/internal/pxe"
)

type doctorCommand struct {
	Machine string        `arg:"" optional:"" help:"The machine to play: a name, a domain or a MAC. Default: the first that would netboot."`
	JSON    bool          `name:"json" help:"Print a JSON array."`
	Wait    time.Duration `default:"4s" help:"How long other DHCP servers get to answer."`
	Serve   serveCommand  `embed:""`
}

func (c doctorCommand) Run(ctx context.Context, e *env) error {
	if c.Wait < time.Millisecond || c.Wait > time.Minute {
		return usagef("--wait %s is out of range; give from 1ms to 1m", c.Wait)
	}
	if e.server.IsRemote() {
		return usagef("doctor examines the host that it runs on; run it on the server, without --admin-url")
	}
	var report doctor.Report
	briefing, err := admin.Brief.Do(ctx, e.server, c.Machine)
	if errors.Is(err, admin.ErrNoServer) {
		report, err = c.examineAlone(ctx, e)
	} else if err == nil {
		report.Add(doctor.OK, "server", "it is running, with --dhcp %s, and holds its ports", briefing.Mode)
		if !c.describes(briefing.Setup) {
			report.Add(doctor.Warning, "server", "it runs with other flags than these, and is examined as it runs; stop it to try these")
		}
		report = append(report, (&doctor.Exam{Briefing: briefing, Wait: c.Wait}).Run(ctx)...)
	}
	if err != nil {
		return err
	}
	return c.print(e, report)
}

func setupOf(all []endpoints, mode pxe.Mode) doctor.Setup {
	setup := doctor.Setup{Mode: mode}
	for _, at := range all {
		setup.Posts = append(setup.Posts, doctor.Post{Link: at.link, Front: at.front()})
	}
	return setup
}

// describes reports whether the flags that were given agree with a running server.
func (c doctorCommand) describes(running doctor.Setup) bool {
	var names []string
	for _, post := range running.Posts {
		names = append(names, post.Link.Name)
	}
	given := c.Serve.Addresses
	if given.interfaces() != nil && !slices.Equal(given.interfaces(), names) || c.Serve.DHCP != nil && *c.Serve.DHCP != running.Mode {
		return false
	}
	if given.Address == "" && given.Advertise == "" && c.Serve.JoinAddress == "" {
		return true
	}
	given.Interfaces = names
	all, err := given.resolveAll(c.Serve.JoinAddress)
	return err == nil && slices.EqualFunc(all, running.Posts, func(at endpoints, post doctor.Post) bool { return at.front() == post.Front })
}

func (c doctorCommand) print(e *env, report doctor.Report) error {
	problems := report.Count(doctor.Problem)
	if c.JSON {
		if err := json.NewEncoder(e.stdout).Encode(report); err != nil {
			return err
		}
	} else {
		for _, f := range report {
			fmt.Fprintf(e.stdout, "%-9s  %-11s  %s\n", f.Verdict, f.Check, f.Message)
		}
		fmt.Fprintf(e.stdout, "\n%s, %s, %d unchecked\n", count(problems, "problem"), count(report.Count(doctor.Warning), "warning"), report.Count(doctor.Unchecked))
	}
	if problems > 0 {
		return errReported
	}
	return nil
}
