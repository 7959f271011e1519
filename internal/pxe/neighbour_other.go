//go:build !linux

package pxe

import (
	"net/netip"

	"github.com/rackwake/rackwake/internal/mac"
)

func neighbour(netip.Addr) mac.Addr { return mac.Addr{} }
