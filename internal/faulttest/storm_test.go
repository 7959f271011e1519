package faulttest

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// The limits must not take a storm for a flood, even one that comes from a single address.
func TestAStormIsNoFlood(t *testing.T) {
	if !onCable(t) {
		return
	}
	const machines = 1000
	s := serve(t, newSite(t, machines))
	s.setToken()
	var all errgroup.Group
	for i := range machines {
		all.Go(func() error {
			n := newNode(i)
			if err := n.get(t.Context(), "/ipxe").is(http.StatusOK); err != nil {
				return err
			}
			if err := n.fetch(t.Context(), "/ignition", &n.system); err != nil {
				return err
			}
			return n.claim(t.Context())
		})
	}
	OK(t, all.Wait())
	for _, kind := range []string{"script", "ignition", "claimed", "delivered", "join"} {
		Until(t, patience, "each machine's line about "+kind, func() bool { return strings.Count(s.log.String(), " msg="+kind+" ") == machines })
	}
}
