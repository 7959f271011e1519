package bench

import "fmt"

// matchboxRow compares requests per second with Matchbox's. Bare net/http shows how
// many the clients and the kernel leave room for.
func matchboxRow(r *run) (func() error, error) {
	rackwake, err := r.serveWorkers(r.storm)
	if err != nil {
		return nil, err
	}
	bare, err := r.mimic(rackwake)
	if err != nil {
		return nil, err
	}
	var matchbox server
	if r.Matchbox != "" {
		address, _ := r.newAddress()
		dir, err := r.writeMatchbox(r.storm, address)
		if err != nil {
			return nil, err
		}
		if matchbox, err = r.startMatchbox(dir, address); err != nil {
			return nil, err
		}
	}
	return func() error {
		for _, route := range []route{scriptRoute, ignitionRoute} {
			var ours, most load
			var theirs []float64
			err := r.inTurn(
				func() (err error) { most, err = r.loadForSpell(bare, route, r.storm); return err },
				func() (err error) { ours, err = r.loadForSpell(rackwake, route, r.storm); return err },
				r.withMatchbox(func() error {
					l, err := r.loadForSpell(matchbox, route, r.storm)
					theirs = append(theirs, l.rate())
					return err
				}),
			)
			if err != nil {
				return err
			}
			work := fmt.Sprintf("`%s`, %s machines: requests", route, commas(r.storm))
			r.add(measure{work, perSecond, "Matchbox", atLeast(300)}, ours.rate(), theirs...)
			r.add(measure{work, perSecond, "bare `net/http`", target{}}, ours.rate(), most.rate())
		}
		return nil
	}, nil
}

// withMatchbox makes a turn one that is passed if there is no Matchbox.
func (r *run) withMatchbox(turn func() error) func() error {
	if r.Matchbox == "" {
		return func() error { return nil }
	}
	return turn
}
