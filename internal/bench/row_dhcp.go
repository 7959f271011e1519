package bench

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

// dhcpRow has machines that no server has seen ask for their addresses at once.
func dhcpRow(r *run) (func() error, error) {
	return func() error {
		s, err := r.newSite(listing{machines: r.storm, fixed: true})
		if err != nil {
			return err
		}
		var ours, pooled, theirs, widened burst
		err = r.inTurn(
			func() (err error) { theirs, err = r.leaseFromDnsmasq(s, nil); return err },
			func() (err error) { ours, err = r.leaseFromRackwake(s); return err },
			func() (err error) { widened, err = r.leaseFromDnsmasq(s, widenBuffers); return err },
			func() (err error) { pooled, err = r.leaseFromPool(); return err },
		)
		if err != nil {
			return err
		}
		work := commas(r.storm) + " DHCP exchanges at once"
		r.add(measure{work + ", leases durable", seconds, "dnsmasq", sooner(10)}, ours.wall, theirs.wall)
		r.add(measure{work + ", leases durable", seconds, "dnsmasq with a 4 MiB socket buffer", target{inverse: true}}, ours.wall, widened.wall)
		r.add(measure{work: work + ", from the pool", unit: seconds}, pooled.wall)
		r.add(measure{work: "DHCP requests that Rackwake's clients had to send again", unit: whole, target: none()}, ours.resent+pooled.resent)
		r.add(measure{work: "DHCP requests that dnsmasq's clients had to send again", unit: whole}, theirs.resent)
		return nil
	}, nil
}

func (p *process) burst(machines int, exchange func(*dhcpClient, machine) error) (burst, error) {
	c, err := newDHCPClient()
	if err != nil {
		return burst{}, err
	}
	defer c.close()
	spent, err := p.spend(func() error {
		return atOnce(machines, func(m machine) error { return exchange(c, m) })
	})
	return burst{spent, float64(c.resent.Load())}, err
}

func expectFixed(c *dhcpClient, m machine) error { return c.expect(m, loaderName) }

func (r *run) leaseFromRackwake(s site) (burst, error) {
	rackwake, err := r.startRackwake(s, withPXE)
	if err != nil {
		return burst{}, err
	}
	defer rackwake.kill()
	return rackwake.burst(s.machines, expectFixed)
}

// leaseFromDnsmasq passes the running dnsmasq to tune first, if there is one.
func (r *run) leaseFromDnsmasq(s site, tune func(*process) error) (burst, error) {
	dir, err := r.writeDnsmasq(s, serverIP)
	if err != nil {
		return burst{}, err
	}
	dnsmasq, err := r.startDnsmasq(dir)
	if err != nil {
		return burst{}, err
	}
	defer dnsmasq.kill()
	if tune != nil {
		if err := tune(dnsmasq); err != nil {
			return burst{}, dnsmasq.blame(err)
		}
	}
	b, err := dnsmasq.burst(s.machines, expectFixed)
	if err != nil {
		return burst{}, err
	}
	return b, dnsmasq.await(func() error {
		leases, err := os.ReadFile(filepath.Join(dir, "leases"))
		if n := bytes.Count(leases, []byte("\n")); err == nil && n != s.machines {
			return fmt.Errorf("its file has %d leases", n)
		}
		return err
	})
}

// leaseFromPool also kills the server straight after, and sees that the next knows every lease.
func (r *run) leaseFromPool() (burst, error) {
	s, err := r.newSite(listing{machines: r.storm})
	if err != nil {
		return burst{}, err
	}
	rackwake, err := r.startRackwake(s, withPXE)
	if err != nil {
		return burst{}, err
	}
	addrs := make([]netip.Addr, s.machines)
	b, err := rackwake.burst(s.machines, func(c *dhcpClient, m machine) error {
		got, err := c.exchange(m)
		addrs[m] = got.addr
		return err
	})
	if rackwake.kill(); err != nil {
		return burst{}, err
	}
	if err := checkPooled(addrs); err != nil {
		return burst{}, rackwake.blame(err)
	}

	if rackwake, err = r.startRackwake(s, withPXE); err != nil {
		return burst{}, err
	}
	defer rackwake.kill()
	_, err = rackwake.burst(s.machines, func(c *dhcpClient, m machine) error {
		m = machine(s.machines-1) - m // in the same order, a server that forgot would give the same again
		got, err := c.exchange(m)
		if err == nil && got.addr != addrs[m] {
			return fmt.Errorf("%s had %s before the kill, and %s after it", m.name(), addrs[m], got.addr)
		}
		return err
	})
	return b, err
}

func checkPooled(addrs []netip.Addr) error {
	sorted := slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare)
	for i, addr := range sorted {
		if !netip.MustParsePrefix(machineRange).Contains(addr) {
			return fmt.Errorf("%s is not in the pool", addr)
		} else if i > 0 && addr == sorted[i-1] {
			return fmt.Errorf("%s was given twice", addr)
		}
	}
	return nil
}
