package bench

import (
	"bytes"
	"fmt"
	"time"
)

// stormRow boots machines all at once, from servers that have only just been started.
func stormRow(r *run) (func() error, error) {
	return func() error {
		// Both have new files in each round, so that neither has a lease yet.
		s, err := r.newSite(listing{machines: r.storm, fixed: true})
		if err != nil {
			return err
		}
		var ours float64
		var joined burst
		var theirs []float64
		err = r.inTurn(
			func() (err error) { ours, joined, err = r.stormRackwake(s); return err },
			r.withMatchbox(func() error {
				took, err := r.stormPeers(s)
				theirs = append(theirs, took)
				return err
			}),
		)
		if err != nil {
			return err
		}
		machines := commas(r.storm) + " machines"
		r.add(measure{machines + " at once, from a cold start to Ignition, with no failure", seconds, "dnsmasq with Matchbox", sooner(10)}, ours, theirs...)
		r.add(measure{work: "Those " + machines + " then join and report `ready`", unit: seconds}, joined.wall)
		r.add(measure{work: "Calls of that join that had to be made again", unit: whole}, joined.resent)
		return nil
	}, nil
}

func (r *run) stormRackwake(s site) (booted float64, joined burst, err error) {
	_, joinAddress := r.newAddress()
	rackwake, err := r.startRackwake(s, withPXE)
	if err != nil {
		return 0, joined, err
	}
	defer rackwake.kill()
	configs, err := bootAll(s.machines, rackwake)
	if err != nil {
		return 0, joined, rackwake.blame(err)
	}
	booted = time.Since(rackwake.started).Seconds()

	j := &joiners{address: joinAddress, token: "abcdef.0123456789abcdef"}
	if err := r.setToken(s, j.token); err != nil {
		return 0, joined, err
	}
	spent, err := rackwake.spend(func() error {
		return atOnce(s.machines, func(m machine) error { return j.join(m, configs[m]) })
	})
	return booted, burst{spent, float64(j.repeated.Load())}, err
}

func (r *run) stormPeers(s site) (float64, error) {
	address, _ := r.newAddress()
	groups, err := r.writeMatchbox(s.machines, address)
	if err != nil {
		return 0, err
	}
	hosts, err := r.writeDnsmasq(s, address)
	if err != nil {
		return 0, err
	}
	matchbox, err := r.startMatchbox(groups, address)
	if err != nil {
		return 0, err
	}
	defer matchbox.kill()
	dnsmasq, err := r.startDnsmasq(hosts)
	if err != nil {
		return 0, err
	}
	defer dnsmasq.kill()
	_, err = bootAll(s.machines, matchbox)
	return time.Since(matchbox.started).Seconds(), dnsmasq.blame(matchbox.blame(err))
}

// bootAll returns each machine's Ignition.
func bootAll(machines int, web server) ([][]byte, error) {
	dhcp, err := newDHCPClient()
	if err != nil {
		return nil, err
	}
	defer dhcp.close()
	configs, content := make([][]byte, machines), newPattern()
	return configs, atOnce(machines, func(m machine) (err error) {
		if err := dhcp.expect(m, loaderName); err != nil {
			return err
		}
		if err := readLoader(m, content, loaderSize); err != nil {
			return err
		}
		if err := dhcp.expect(m, "http://"+web.address+"/boot.ipxe", asIPXE); err != nil {
			return err
		}
		if err := readScripts(m, web); err != nil {
			return err
		}
		if configs[m], err = fetch(m.addr(), web.address, ignitionRoute.path(m)); err != nil {
			return err
		}
		return web.check.reply(ignitionRoute, m, configs[m])
	})
}

// readScripts asks for both on one connection, as iPXE does.
func readScripts(m machine, web server) error {
	c, err := dial(m.addr(), web.address)
	if err != nil {
		return err
	}
	defer c.Close()
	script, err := c.get("/boot.ipxe")
	if err != nil {
		return err
	}
	if !bytes.Contains(script, []byte("ipxe?uuid=")) {
		return fmt.Errorf("/boot.ipxe does not ask for the machine's script:\n%s", script)
	}
	if script, err = c.get(scriptRoute.path(m)); err != nil {
		return err
	}
	return web.check.reply(scriptRoute, m, script)
}
