package bench

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
)

// A machine is known by its number. Names have one length, so replies have too.
type machine int

func (m machine) name() string   { return fmt.Sprintf("m%06d", int(m)) }
func (m machine) domain() string { return m.name() + ".example.com" }

func (m machine) mac() net.HardwareAddr {
	return net.HardwareAddr{0x52, 0x54, 0x01, byte(m >> 16), byte(m >> 8), byte(m)}
}

// query names the machine as iPXE does.
func (m machine) query() string {
	return "mac=" + strings.ReplaceAll(m.mac().String(), ":", "-")
}

// addr is the machine's fixed address, in machineRange.
func (m machine) addr() netip.Addr {
	return netip.AddrFrom4([4]byte{10, 77, 128 + byte(m/250), 1 + byte(m%250)})
}

// atOnce lets n machines go at the same moment. The error is the first, with how many failed.
func atOnce(n int, work func(machine) error) error {
	var group sync.WaitGroup
	gate, failures := make(chan struct{}), make(chan error, n)
	for m := range machine(n) {
		group.Go(func() {
			<-gate
			if err := work(m); err != nil {
				failures <- fmt.Errorf("%s: %w", m.name(), err)
			}
		})
	}
	close(gate)
	group.Wait()
	if failed := len(failures); failed > 0 {
		return fmt.Errorf("%d of %d failed, first %w", failed, n, <-failures)
	}
	return nil
}
