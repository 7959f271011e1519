//go:build !linux

package doctor

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// The command refuses to start here. These let the program be built.

func openTap(context.Context, *net.Interface, bool) (*tap, error) {
	return nil, errors.ErrUnsupported
}

func onDevice(string) *net.ListenConfig {
	return &net.ListenConfig{Control: func(string, string, syscall.RawConn) error { return errors.ErrUnsupported }}
}

func isBridge(string) bool { return false }
