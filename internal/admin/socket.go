package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

const socketName = "admin.sock"

// withSocket calls use with a path of the socket in a state directory. A socket's
// path holds about a hundred bytes, so a deep directory is reached through a
// descriptor.
func withSocket[T any](state string, use func(path string) (T, error)) (T, error) {
	const longest = 100
	path := filepath.Join(state, socketName)
	if len(path) > longest {
		dir, err := os.Open(state)
		if err != nil {
			var none T
			return none, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
	}
	return use(path)
}

// Listen binds the socket. The caller must have the ledger open, which shows that
// a socket in its place was left by a server that is gone.
func Listen(state string) (net.Listener, error) {
	if err := os.Remove(filepath.Join(state, socketName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return withSocket(state, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // by then, a path through a descriptor leads elsewhere
		return listener, nil
	})
}
