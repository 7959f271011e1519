//go:build !linux

package pxe

import (
	"errors"
	"net"
)

func setOptions(int, Link, bool) error {
	return errors.New("--interface needs Linux; leave it out to serve only HTTP")
}

func discardQueued(*net.UDPConn) int { return 0 }
