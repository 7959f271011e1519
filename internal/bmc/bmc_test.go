package bmc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/bmc"
	"github.com/rackwake/rackwake/internal/bmc/bmctest"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// target reads a machine whose bmc has these keys, on line 5.
func target(t *testing.T, keys, password string, files Files) bmc.Target {
	t.Helper()
	dirs := Site(t, files)
	Write(t, dirs, Files{"groups/lab.yaml": Header + "controllers:\n  - {name: n, mac: 525400000001, domain: n, bmc: {" + keys + "}}\n"})
	s := site.Load(dirs)
	if s.Problems.Failed() {
		t.Fatal(s.Problems.Errors())
	}
	return bmc.NewTarget(s.Machines[0], dirs, func(string) string { return password })
}

func pinned(t *testing.T, s *bmctest.StandIn, more string) bmc.Target {
	t.Helper()
	return target(t, "certificate_sha256: "+s.Pin()+", address: "+s.Address()+more, bmctest.Password, nil)
}

// order reads an action, perhaps followed by " netboot".
func order(words string) bmc.Order {
	action, netboot := strings.CutSuffix(words, " netboot")
	return bmc.Order{Action: bmc.Action(action), Netboot: netboot, Parallel: 1, Timeout: time.Minute}
}

// run checks that the error holds a text, or that there is none if that is empty.
func run(t *testing.T, o bmc.Order, target bmc.Target, failure string) bmc.Result {
	t.Helper()
	r := o.Run(t.Context(), []bmc.Target{target}, func(bmc.Result) {})[0]
	if failure == "" {
		OK(t, r.Err)
	}
	Contains(t, fmt.Sprint(r.Err), failure)
	if shown := fmt.Sprintf("%v %+v", r.Err, target); strings.Contains(shown, "hunter2") {
		t.Errorf("the password is shown: %s", shown)
	}
	return r
}
