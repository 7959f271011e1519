// Command demo netboots the tutorial's cluster under QEMU, all the way to its
// join token. `make demo` prepares what it needs and runs it as root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
)

type options struct {
	binary, site, guest, logs string
	timeout                   time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.binary, "rackwake", "bin/rackwake", "the rackwake `program`")
	flag.StringVar(&o.site, "site", ".", "the `folder` that holds "+clusterFile)
	flag.StringVar(&o.guest, "guest", "", "the `folder` that scripts/build-guest prints (required)")
	flag.StringVar(&o.logs, "logs", "", "a `folder` to keep the server's log and the serial consoles in")
	flag.DurationVar(&o.timeout, "timeout", 15*time.Minute, "how long to wait for the machines")
	flag.Parse()
	if o.guest == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(o options) (err error) {
	if err := lab.CheckHost(); err != nil {
		return err
	}
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(signalled, o.timeout, fmt.Errorf("gave up after %s", o.timeout))
	defer cancel()

	l, err := lab.New(ctx, o.logs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()

	err = netboot(ctx, l, o)
	if signalled.Err() != nil {
		return errors.New("interrupted; removing the machines and their network")
	}
	if err != nil {
		fmt.Fprint(os.Stderr, l.LogTails(20))
	}
	return err
}
