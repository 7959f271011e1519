package bench

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rackwake/rackwake/internal/render"
)

// connections is how many requests are under way at once.
const connections = 16

// requestsRow compares the CPU of a request with bare net/http's, and with a small site's.
func requestsRow(r *run) (func() error, error) {
	large, err := r.serveWorkers(r.many)
	if err != nil {
		return nil, err
	}
	small, err := r.serveWorkers(r.few)
	if err != nil {
		return nil, err
	}
	bare, err := r.mimic(large)
	if err != nil {
		return nil, err
	}
	return func() error {
		for _, route := range []route{scriptRoute, ignitionRoute} {
			var first, ours, oursSmall, theirs load
			err := r.inTurn(
				func() (err error) { _, theirs, err = r.warmAndLoad(bare, route, r.many); return err },
				func() (err error) { first, ours, err = r.warmAndLoad(large, route, r.many); return err },
				func() (err error) { _, oursSmall, err = r.warmAndLoad(small, route, r.few); return err },
			)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("`%s`, %s machines: CPU per request", route, commas(r.many))
			r.add(measure{work, seconds, "bare `net/http`", atMost(2)}, ours.cpuEach(), theirs.cpuEach())
			r.add(measure{work, seconds, commas(r.few) + " machines", atMost(1.2)}, ours.cpuEach(), oursSmall.cpuEach())
			r.add(measure{fmt.Sprintf("`%s`: CPU of a machine's first request, which is logged", route), seconds, "bare `net/http`", target{}}, first.cpuEach(), theirs.cpuEach())
		}
		return nil
	}, nil
}

func (r *run) serveWorkers(machines int) (server, error) {
	s, err := r.newSite(listing{machines: machines})
	if err != nil {
		return server{}, err
	}
	return r.startRackwake(s, "")
}

// mimic starts a bare server that sends everyone what a server sends its first machine.
func (r *run) mimic(s server) (server, error) {
	replies, files := map[route][]byte{}, map[string]string{"assets/none": ""}
	for _, route := range []route{scriptRoute, ignitionRoute} {
		body, err := fetch(anyAddr, s.address, route.path(0))
		if err != nil {
			return server{}, s.blame(err)
		}
		replies[route], files[string(route)] = body, string(body)
	}
	// Ignition's own parser reads this one, where the rest get the quick check.
	if _, err := render.FileIn(replies[ignitionRoute], string(render.TicketPath)); err != nil {
		return server{}, s.blame(err)
	}
	dir, err := r.newFolder(files)
	if err != nil {
		return server{}, err
	}
	return r.startBare(dir, checks{always: replies})
}

// A load is a number of right replies, and their cost.
type load struct {
	cost
	requests float64
}

func (l load) cpuEach() float64 { return l.cpu / l.requests }
func (l load) rate() float64    { return l.requests / l.wall }

// warmAndLoad asks once for each machine, and then for a spell.
func (r *run) warmAndLoad(s server, route route, machines int) (first, warm load, err error) {
	if first, err = s.load(route, machines, func(asked int) bool { return asked < machines }); err == nil {
		warm, err = r.loadForSpell(s, route, machines)
	}
	return first, warm, err
}

func (r *run) loadForSpell(s server, route route, machines int) (load, error) {
	end := time.Now().Add(r.spell)
	return s.load(route, machines, func(asked int) bool { return asked < connections || time.Now().Before(end) })
}

// load asks for one machine after another, for as long as more says.
func (s server) load(route route, machines int, more func(asked int) bool) (load, error) {
	// A prime stride reaches every machine, and in no order that a cache would like.
	const stride = 7919
	paths := make([]string, machines)
	for m := range paths {
		paths[m] = route.path(machine(m))
	}
	var asked, answered atomic.Int64
	spent, err := s.spend(func() error {
		return atOnce(connections, func(machine) error {
			c, err := dial(anyAddr, s.address)
			if err != nil {
				return err
			}
			defer c.Close()
			for n := int(asked.Add(1) - 1); more(n); n = int(asked.Add(1) - 1) {
				m := machine(n * stride % machines)
				body, err := c.get(paths[m])
				if err != nil {
					return err
				}
				if err := s.check.reply(route, m, body); err != nil {
					return err
				}
				answered.Add(1)
			}
			return nil
		})
	})
	return load{spent, float64(answered.Load())}, err
}
