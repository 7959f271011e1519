//go:build !linux

package cli

import (
	"math"
	"net"
	"time"
)

func maxDescriptors() uint64 { return math.MaxUint64 }

// sinceProgress cannot tell here, so no request is taken for stalled.
func sinceProgress(net.Conn) time.Duration { return 0 }
