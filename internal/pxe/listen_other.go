//go:build !linux

package pxe

import "errors"

func setOptions(int, Link, bool) error {
	return errors.New("--interface needs Linux; leave it out to serve only HTTP")
}
