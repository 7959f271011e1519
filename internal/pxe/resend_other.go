//go:build !linux

package pxe

import "syscall"

func resendSoon(_, _ string, _ syscall.RawConn) error { return nil }
