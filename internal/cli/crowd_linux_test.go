package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// crowded serves a reply without end at /endless, and an empty one elsewhere. It returns
// a way to send a request, and the log.
func crowded(t *testing.T, limits crowdLimits) (func(request string) net.Conn, *Buffer) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	OK(t, err)
	routes, logged := http.NewServeMux(), &Buffer{}
	routes.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	routes.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for block := make([]byte, 32<<10); ; {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	})
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan error)
	go func() {
		done <- serveCrowd(ctx, listener, routes, newCrowd(limits, slog.New(slog.NewTextHandler(logged, nil))))
	}()
	t.Cleanup(func() {
		stop()
		OK(t, <-done)
	})
	return func(request string) net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		OK(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.WriteString(conn, request)
		OK(t, errors.Join(err, conn.SetDeadline(time.Now().Add(time.Minute))))
		return conn
	}, logged
}

const endless = "GET /endless HTTP/1.1\r\nHost: x\r\n\r\n"

func statusLine(t *testing.T, conn net.Conn) string {
	t.Helper()
	line, err := bufio.NewReader(conn).ReadString('\n')
	OK(t, err)
	return strings.TrimSpace(line)
}

func TestAReaderThatStallsIsDropped(t *testing.T) {
	t.Parallel()
	send, logged := crowded(t, crowdLimits{most: 8, stall: 300 * time.Millisecond})
	conn := send(endless)
	Until(t, time.Minute, "the drop", func() bool { return strings.Contains(logged.String(), `stalled" count=1`) })
	_, err := io.Copy(io.Discard, conn)
	Equal(t, "the connection is reset", errors.Is(err, syscall.ECONNRESET), true)
}

func TestADownloadThatMovesKeepsItsPlace(t *testing.T) {
	t.Parallel()
	const stall = time.Second
	send, logged := crowded(t, crowdLimits{most: 1, stall: stall, crowdedStall: stall})
	download := send(endless)
	statusLine(t, download)
	waiting, start := send("GET / HTTP/1.1\r\nHost: x\r\n\r\n"), time.Now()
	Until(t, time.Minute, "the download to outlast the limits", func() bool {
		_, err := io.CopyN(io.Discard, download, 1<<20)
		OK(t, err)
		return time.Since(start) > 2*stall
	})
	Equal(t, "the log", logged.String(), "")
	download.Close()
	Equal(t, "the one that waited", statusLine(t, waiting), "HTTP/1.1 200 OK")
}

func TestOnlyAFewLargeBodiesAreRead(t *testing.T) {
	t.Parallel()
	send, _ := crowded(t, defaultCrowdLimits())
	const post = "POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n"
	for range maxLargeBodies {
		Equal(t, "a large body", statusLine(t, send(post+"Content-Length: 1000000\r\n\r\n")), "HTTP/1.1 100 Continue")
	}
	Equal(t, "one more", statusLine(t, send(post+"Transfer-Encoding: chunked\r\n\r\n")), "HTTP/1.1 503 Service Unavailable")
	Equal(t, "a small one", statusLine(t, send(post+"Content-Length: 16384\r\n\r\n")), "HTTP/1.1 100 Continue")
	Contains(t, statusLine(t, send("GET /"+strings.Repeat("x", 21<<10)+" HTTP/1.1\r\n\r\n")), "431")
}
