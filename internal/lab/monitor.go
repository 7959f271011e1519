package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"
)

// A monitor is the path of a QEMU's control socket.
type monitor string

func (m monitor) qemuArgs() []string {
	return []string{"-qmp", "unix:" + qemuValue(string(m)) + ",server=on,wait=off"}
}

// status runs QMP commands, and then returns the machine's run state. That is empty
// while QEMU is still starting.
func (m monitor) status(ctx context.Context, commands string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", string(m))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, `{"execute":"qmp_capabilities"}`+commands+`{"execute":"query-status"}`); err != nil {
		return "", err
	}
	// A greeting, the other commands' replies and any events come before it.
	var reply struct {
		Return struct{ Status string }
		Error  struct{ Desc string }
	}
	for decoder := json.NewDecoder(conn); reply.Return.Status == ""; {
		if err := decoder.Decode(&reply); err != nil {
			return "", fmt.Errorf("asking QEMU for its status: %w", err)
		}
		if reply.Error.Desc != "" {
			return "", fmt.Errorf("QEMU refuses: %s", reply.Error.Desc)
		}
	}
	return reply.Return.Status, nil
}
