package pxe

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/rackwake/rackwake/internal/metrics"
)

const (
	// maxTransfers bounds the sockets and files that a flood of requests can hold.
	maxTransfers = 1024
	// maxFromOne leaves room for the others, and still lets many machines share an address behind NAT.
	maxFromOne = maxTransfers / 2
)

// transfers limits how many run at once. Firmware asks again after silence and gives up
// after an error, so requests past the limit are dropped. The library answers each one
// that it has taken, and so has to be kept from taking them.
type transfers struct {
	running chan struct{}
	// intake is the library's lock, without which it starts no transfer.
	intake sync.Locker
	conn   *net.UDPConn
	meter  *metrics.Meter

	mu sync.Mutex
	// taken counts those that run or wait, and from counts them by address.
	taken int
	from  map[netip.Addr]int
}

func newTransfers(intake sync.Locker, conn *net.UDPConn, meter *metrics.Meter) *transfers {
	return &transfers{running: make(chan struct{}, maxTransfers), intake: intake, conn: conn, meter: meter, from: map[netip.Addr]int{}}
}

// run calls transfer once there is room for it.
func (t *transfers) run(ctx context.Context, client netip.Addr, transfer func() error) error {
	if !t.take(client) {
		t.meter.Count(metrics.TFTPBusy)
		return errBusy
	}
	defer t.release(client)
	select {
	case t.running <- struct{}{}:
	default:
		if !t.wait(ctx) {
			return errBusy
		}
	}
	defer func() { <-t.running }()
	return transfer()
}

// wait is for the few requests that the library took before the first of them got its lock.
func (t *transfers) wait(ctx context.Context) bool {
	t.intake.Lock()
	defer t.intake.Unlock()
	select {
	case t.running <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	// Served in order, the requests of a flood would keep a machine waiting for minutes.
	for range discardQueued(t.conn) {
		t.meter.Count(metrics.TFTPBusy)
	}
	return true
}

func (t *transfers) take(client netip.Addr) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken == 2*maxTransfers || t.from[client] == maxFromOne {
		return false
	}
	t.taken++
	t.from[client]++
	return true
}

func (t *transfers) release(client netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken--
	if t.from[client]--; t.from[client] == 0 {
		delete(t.from, client)
	}
}
