package cli

import (
	"log/slog"
	"net"
	"os"
)

// notifyReady tells systemd, if it asks, that the server is up. See sd_notify(3).
func notifyReady(log *slog.Logger) {
	path := os.Getenv("NOTIFY_SOCKET")
	if path == "" {
		return
	}
	conn, err := net.Dial("unixgram", path)
	if err == nil {
		defer conn.Close()
		_, err = conn.Write([]byte("READY=1"))
	}
	if err != nil {
		log.Warn("cannot tell systemd that the server is ready", "error", err)
	}
}
