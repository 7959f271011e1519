package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rackwake/rackwake/internal/render"
)

// A loading is one way in which a whole site is read.
type loading string

const (
	checking    loading = "`check`"
	starting    loading = "First start"
	restarting  loading = "Restart"
	editEntry   loading = "Reload after an edit to one machine"
	editSnippet loading = "Reload after an edit to a role's snippet"
)

// loadings are what a site of one size took, in seconds and bytes.
type loadings struct {
	took                 map[loading]float64
	checkPeak, servePeak float64
}

// siteRow compares reading a site with translating Butane for each of its machines, and
// with reading one that is ten times the size.
func siteRow(r *run) (func() error, error) {
	return func() error {
		var many, most loadings
		var butane float64
		err := r.inTurn(
			func() (err error) { butane, err = r.timeButane(); return err },
			func() (err error) { many, err = r.loadSite(r.many); return err },
			func() (err error) { most, err = r.loadSite(r.most); return err },
		)
		if err != nil {
			return err
		}
		all := []loading{checking, starting, restarting, editEntry, editSnippet}
		size := commas(r.many) + " machines"
		for _, l := range all {
			r.add(measure{fmt.Sprintf("%s, %s", l, size), seconds, commas(r.many) + " translations", sooner(20)}, many.took[l], butane)
		}
		r.add(measure{work: "`check`, " + size + ": peak memory", unit: megabytes, target: under(200e6)}, many.checkPeak)
		r.add(measure{work: "`serve` with its reloads, " + size + ": peak memory", unit: megabytes, target: under(200e6)}, many.servePeak)

		// Linear, with the fifth to spare that requests have.
		linear, larger := atMost(float64(r.most*6/r.many)/5), commas(r.most)+" machines"
		for _, l := range all {
			r.add(measure{fmt.Sprintf("%s, %s", l, larger), seconds, size, linear}, most.took[l], many.took[l])
		}
		r.add(measure{"`check`, " + larger + ": peak memory", megabytes, size, linear}, most.checkPeak, many.checkPeak)
		r.add(measure{"`serve` with its reloads, " + larger + ": peak memory", megabytes, size, linear}, most.servePeak, many.servePeak)
		return nil
	}, nil
}

func (r *run) loadSite(machines int) (loadings, error) {
	l := loadings{took: map[loading]float64{}}
	s, err := r.newSite(listing{machines: machines, controllers: 3})
	if err != nil {
		return l, err
	}
	defer os.RemoveAll(s.dir)
	if l.took[checking], l.checkPeak, err = r.check(s); err != nil {
		return l, err
	}
	// The last to be read, so the last to be served.
	last := machine(machines - 1)
	for _, start := range []loading{starting, restarting} {
		rackwake, err := r.startRackwake(s, "")
		if err != nil {
			return l, err
		}
		config, err := fetch(anyAddr, rackwake.address, ignitionRoute.path(last))
		if err == nil {
			err = rackwake.check.reply(ignitionRoute, last, config)
		}
		if l.took[start] = time.Since(rackwake.started).Seconds(); err == nil && start == restarting {
			if l.took[editEntry], err = s.edit(rackwake, "groups/bench.yaml", last.domain(), last, string(render.HostnamePath)); err == nil {
				l.took[editSnippet], err = s.edit(rackwake, "groups/snippets/worker.bu", motd, last, "/etc/motd")
			}
		}
		peak, ended := rackwake.peak()
		rackwake.kill()
		if err := errors.Join(err, ended); err != nil {
			return l, rackwake.blame(err)
		}
		l.servePeak = max(l.servePeak, peak)
	}
	return l, nil
}

func (r *run) check(s site) (took, peak float64, err error) {
	p, err := r.start(s.processName(), r.Rackwake, "check", "--data-path", s.dir)
	if err != nil {
		return 0, 0, err
	}
	elapsed, peak, err := p.finish()
	if err == nil && !bytes.Contains(p.output(), fmt.Appendf(nil, "ok: 1 cluster, %d machines", s.machines)) {
		err = p.blame(errors.New("it did not check every machine"))
	}
	return elapsed.Seconds(), peak, err
}

// edit changes a text in a file of the site, and returns how long it is until a file in
// a machine's Ignition shows that. The time includes the server's wait between its looks.
func (s site) edit(rackwake server, name, text string, m machine, shownIn string) (float64, error) {
	path, edited := filepath.Join(s.dir, name), "edited-"+text
	before, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	if err := renameio.WriteFile(path, []byte(strings.Replace(string(before), text, edited, 1)), 0o644); err != nil {
		return 0, err
	}
	start := time.Now()
	err = rackwake.await(func() error {
		config, err := fetch(anyAddr, rackwake.address, ignitionRoute.path(m))
		if err == nil && !bytes.HasPrefix(fileIn(config, shownIn), []byte(edited)) {
			return fmt.Errorf("the edit to %s is not served", name)
		}
		return err
	})
	return time.Since(start).Seconds(), err
}

// timeButane returns the time of a translation for each of many machines, from a sample.
func (r *run) timeButane() (float64, error) {
	p, err := r.startSelf(butaneName, strconv.Itoa(r.translations))
	if err != nil {
		return 0, err
	}
	if _, _, err := p.finish(); err != nil {
		return 0, err
	}
	each, err := strconv.ParseFloat(string(p.output()), 64)
	return each * float64(r.many), err
}
