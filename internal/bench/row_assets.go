package bench

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
)

// assetsRow times many downloads at once, and sees whether a larger file takes more memory.
func assetsRow(r *run) (func() error, error) {
	s, err := r.newSite(listing{machines: r.clients, fixed: true})
	if err != nil {
		return nil, err
	}
	content := newPattern()
	small, large := asset{"small.img", r.asset, content}, asset{"large.img", r.largeAsset, content}
	for _, a := range []asset{small, large} {
		if err := content.write(filepath.Join(s.assets(), a.name), a.size); err != nil {
			return nil, err
		}
	}
	// Each turn has a new server, whose peak of memory is then that turn's.
	serve := func(start func() (server, error), a asset, full int, result *downloads) func() error {
		return func() error {
			web, err := start()
			if err != nil {
				return err
			}
			defer web.kill()
			*result, err = r.download(web, a, full)
			return err
		}
	}
	rackwake := func() (server, error) { return r.startRackwake(s, "") }
	bare := func() (server, error) { return r.startBare(s.dir, checks{}) }
	return func() error {
		var ours, theirs, oursLarge downloads
		err := r.inTurn(serve(bare, small, r.clients, &theirs), serve(rackwake, small, r.clients, &ours))
		if err == nil {
			err = serve(rackwake, large, int(r.FullDownloads), &oursLarge)()
		}
		if err != nil {
			return err
		}
		work := fmt.Sprintf("%d downloads of a %s asset at once", r.clients, fileSize(small.size))
		r.add(measure{work, seconds, "bare `net/http`", atMost(1.1)}, ours.wall, theirs.wall)
		r.add(measure{work + ": CPU", seconds, "bare `net/http`", target{}}, ours.cpu, theirs.cpu)
		work = fmt.Sprintf("%d clients on a %s asset: peak memory", r.clients, fileSize(large.size))
		r.add(measure{work, megabytes, "the " + fileSize(small.size) + " asset", atMost(1.1)}, oursLarge.peak, ours.peak)
		r.add(measure{work, megabytes, "no client", target{}}, oursLarge.peak, oursLarge.idle)
		return nil
	}, nil
}

type asset struct {
	name    string
	size    int
	content pattern
}

// downloads are their cost, and the server's peak of memory before and after them.
type downloads struct {
	cost
	idle, peak float64
}

// download has all clients ask for the whole of an asset. The first full of them read it all.
// The others stop reading after as much as the small asset has, and stay connected.
func (r *run) download(web server, a asset, full int) (d downloads, err error) {
	if d.idle, err = web.peak(); err != nil {
		return d, err
	}
	conns := make([]*connection, r.clients)
	defer func() {
		for _, c := range conns {
			if c != nil {
				c.Close()
			}
		}
	}()
	d.cost, err = web.spend(func() error {
		return atOnce(r.clients, func(m machine) (err error) {
			if conns[m], err = dial(m.addr(), web.address); err != nil {
				return err
			}
			// Real clients do not share the server's memory for TCP, which these would use up.
			if err := conns[m].Conn.(*net.TCPConn).SetReadBuffer(512 << 10); err != nil {
				return err
			}
			body, err := conns[m].open("/assets/" + a.name)
			if err != nil {
				return err
			}
			if int(m) >= full {
				return a.content.read(io.LimitReader(body, int64(r.asset)), r.asset)
			}
			return a.content.read(body, a.size)
		})
	})
	if err == nil {
		d.peak, err = web.peak()
	}
	return d, err
}
