package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// crowdLimits bound the connections of one listener.
type crowdLimits struct {
	// most is how many are served at once. Others wait in the kernel's queue.
	most int
	// stall is how long one may be silent, and crowdedStall how long while others wait.
	stall, crowdedStall time.Duration
}

// maxConnections is for each listener. A download takes two descriptors, and there are several
// listeners, TFTP and the ledger.
func maxConnections() int {
	return int(min(8192, maxDescriptors()/8))
}

func defaultCrowdLimits() crowdLimits {
	// On a lossy link TCP itself may pause for two minutes.
	return crowdLimits{most: maxConnections(), stall: 5 * time.Minute, crowdedStall: 3 * time.Second}
}

// A crowd is the connections of one listener. It watches them from outside, since a wrapper
// would cost sendfile. A plain limit would not do: stuck clients would hold all its places.
type crowd struct {
	crowdLimits
	log    *slog.Logger
	places chan struct{}
	// search paces the search for stuck connections while there is no place.
	search <-chan time.Time

	mu     sync.Mutex
	visits map[net.Conn]visit
}

// A visit is what a connection is at.
type visit struct {
	state http.ConnState
	since time.Time
}

func newCrowd(limits crowdLimits, log *slog.Logger) *crowd {
	return &crowd{
		crowdLimits: limits, log: log, places: make(chan struct{}, limits.most),
		search: time.Tick(100 * time.Millisecond), visits: map[net.Conn]visit{},
	}
}

// track is the server's ConnState. For a new connection that runs in the loop which
// accepts them, so to wait here is to accept no more.
func (c *crowd) track(ctx context.Context, conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // which closes without a word to the client
	}
	if state == http.StateNew && !c.takePlace(ctx) {
		conn.Close()
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch _, placed := c.visits[conn]; {
	case !placed && state != http.StateNew:
	case state == http.StateClosed, state == http.StateHijacked:
		delete(c.visits, conn)
		<-c.places
	default:
		c.visits[conn] = visit{state, time.Now()}
	}
}

func (c *crowd) takePlace(ctx context.Context) bool {
	select {
	case c.places <- struct{}{}:
		return true
	default:
	}
	for {
		select {
		case c.places <- struct{}{}:
			return true
		case <-c.search:
			if n := c.drop(c.crowdedStall, 1+c.most/8); n > 0 {
				c.log.Warn("closed silent connections to make room", "count", n, "limit", c.most)
			}
		case <-ctx.Done():
			return false
		}
	}
}

// dropStalled closes the connections that stall, until ctx ends.
func (c *crowd) dropStalled(ctx context.Context) {
	for tick := time.Tick(c.stall / 10); ; {
		select {
		case <-tick:
			if n := c.drop(c.stall, c.most); n > 0 {
				c.log.Warn("closed connections that had stalled", "count", n, "for", c.stall)
			}
		case <-ctx.Done():
			return
		}
	}
}

// drop closes some of the connections that have been silent for a time, the longest first.
func (c *crowd) drop(after time.Duration, most int) int {
	c.mu.Lock()
	visits := maps.Clone(c.visits)
	c.mu.Unlock()
	silent := map[net.Conn]time.Duration{}
	for conn, v := range visits {
		// Until a request is whole, a byte now and then is no progress.
		silence := time.Since(v.since)
		if silence >= after && v.state == http.StateActive {
			silence = sinceProgress(conn)
		}
		if silence >= after {
			silent[conn] = silence
		}
	}
	stuck := slices.SortedFunc(maps.Keys(silent), func(a, b net.Conn) int { return cmp.Compare(silent[b], silent[a]) })
	stuck = stuck[:min(len(stuck), most)]
	for _, conn := range stuck {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // or the kernel keeps what was not read
		}
		conn.Close()
	}
	return len(stuck)
}
