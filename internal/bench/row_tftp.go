package bench

import "fmt"

// tftpRow has many machines fetch one loader at once.
func tftpRow(r *run) (func() error, error) {
	s, err := r.newSite(listing{machines: r.storm, fixed: true})
	if err != nil {
		return nil, err
	}
	content := newPattern()
	if err := content.write(s.loader(), r.tftpFile); err != nil {
		return nil, err
	}
	hosts, err := r.writeDnsmasq(s, serverIP)
	if err != nil {
		return nil, err
	}
	// Each turn ends its server, since there is one port 69.
	transfer := func(p *process) (cost, error) {
		defer p.kill()
		return p.spend(func() error {
			return atOnce(r.clients, func(m machine) error { return readLoader(m, content, r.tftpFile) })
		})
	}
	return func() error {
		var ours, theirs cost
		err := r.inTurn(
			func() error {
				rackwake, err := r.startRackwake(s, withPXE)
				if err == nil {
					ours, err = transfer(rackwake.process)
				}
				return err
			},
			func() error {
				dnsmasq, err := r.startDnsmasq(hosts)
				if err == nil {
					theirs, err = transfer(dnsmasq)
				}
				return err
			},
		)
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d TFTP transfers of %s at once", r.clients, fileSize(r.tftpFile))
		r.add(measure{work, seconds, "dnsmasq", atMost(1.2)}, ours.wall, theirs.wall)
		r.add(measure{work + ": CPU", seconds, "dnsmasq", target{}}, ours.cpu, theirs.cpu)
		return nil
	}, nil
}
