package cli

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// shutdownGrace is how long requests may go on after SIGTERM.
	shutdownGrace = 2 * time.Second
	// smallRequest is the most that a request's headers may take, and what its body may
	// take without being one of the maxLargeBodies that a listener reads at once.
	smallRequest   = 16 << 10
	maxLargeBodies = 32
)

func withTLS(listener net.Listener, certificate tls.Certificate) net.Listener {
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	return serveCrowd(ctx, listener, handler, newCrowd(defaultCrowdLimits(), log))
}

func serveCrowd(ctx context.Context, listener net.Listener, handler http.Handler, c *crowd) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// There is no write timeout: a rootfs may take minutes. The crowd drops a client that stalls.
	go c.dropStalled(ctx)
	server := &http.Server{
		Handler: fewLargeBodies(handler), ReadHeaderTimeout: 30 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
		MaxHeaderBytes: smallRequest, ErrorLog: log.New(complaints{c.log}, "", 0),
		ConnState: func(conn net.Conn, state http.ConnState) { c.track(ctx, conn, state) },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// fewLargeBodies bounds the memory of bodies, which are read before their sender is known.
// What machines send is small, and never waits for these places.
func fewLargeBodies(next http.Handler) http.Handler {
	places := make(chan struct{}, maxLargeBodies)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > smallRequest {
			select {
			case places <- struct{}{}:
				defer func() { <-places }()
			default:
				w.Header().Set("Connection", "close")
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusServiceUnavailable)
				_, _ = io.WriteString(w, `{"error":"too many large requests are under way; try again"}`+"\n") // its sender may have gone
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// complaints gives all of net/http's lines one message, by which the log can throttle them.
type complaints struct{ log *slog.Logger }

func (c complaints) Write(line []byte) (int, error) {
	const longest = 4 << 10 // a TLS error may quote what the client sent
	c.log.Warn("a connection failed", "error", strings.TrimSpace(string(line[:min(len(line), longest)])))
	return len(line), nil
}
