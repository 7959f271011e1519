package pxe

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"path"
	"strings"
	"time"

	"github.com/pin/tftp/v3"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/metrics"
)

const (
	// pathMTU is that of WireGuard, the lowest of the usual tunnels. A larger block may not
	// fit one on the way, and much firmware cannot put fragments together.
	pathMTU = 1420
	// readAheadSize saves eleven of twelve reads, for 16 MiB when all transfers run.
	readAheadSize = 16 << 10
	// tftpOverhead is the IP, UDP and TFTP headers. The library forgets the last.
	tftpOverhead = 20 + 8 + 4
)

// The text of an error goes to the client.
var (
	errNoFile = errors.New("no such file")
	errBusy   = errors.New("too many transfers; try again")
)

func serveTFTP(ctx context.Context, conn *net.UDPConn, r *responder) error {
	var limit *transfers
	server := tftp.NewServer(func(name string, transfer io.ReaderFrom) error {
		client := transfer.(tftp.OutgoingTransfer).RemoteAddr()
		return limit.run(ctx, addrOf(client.IP), func() error { return r.forTFTP(name, client).sendTFTP(tftpName(name), transfer) })
	}, nil)
	limit = newTransfers(server, conn, r.fleet.Meter)
	server.SetBlockSize(min(r.link.MTU, pathMTU) - tftpOverhead)
	// By default one lost packet costs over five seconds.
	server.SetTimeout(500 * time.Millisecond)
	server.SetRetries(20)
	server.SetBackoff(func(int) time.Duration { return 0 })

	// Shutdown goes on to wait for clients that may have vanished. Serve returns before that.
	defer context.AfterFunc(ctx, server.Shutdown)()
	return server.Serve(conn)
}

// tftpName returns the file that firmware means. It may start the name with a
// slash of either kind or change its case, and some read on past the name's end.
func tftpName(asked string) string {
	if end := strings.IndexFunc(asked, func(r rune) bool { return r <= ' ' || r > '~' }); end >= 0 {
		asked = asked[:end]
	}
	return strings.TrimLeft(path.Clean(strings.ToLower(strings.ReplaceAll(asked, `\`, "/"))), "/")
}

func (r *responder) sendTFTP(name string, transfer io.ReaderFrom) (err error) {
	from := fleet.Peer{Addr: addrOf(transfer.(tftp.OutgoingTransfer).RemoteAddr().IP), Via: r.link.Prefix.Addr()}
	// OVMF asks for the size, aborts, and asks again, so an error here is not logged.
	whole := func(content io.ReadSeeker) bool {
		if _, err = transfer.ReadFrom(readAhead{bufio.NewReaderSize(content, readAheadSize), content}); err != nil {
			r.fleet.Meter.Count(metrics.TFTPAborted)
			return false
		}
		r.fleet.Meter.Count(metrics.TFTPSent)
		return true
	}
	if file, missing := r.forGRUB(name, from); missing == nil {
		defer file.Close()
		whole(file)
	} else if r.send(name, from, whole) != nil {
		r.fleet.Meter.Count(metrics.TFTPMissing)
		return errNoFile // firmware probes for files, so this is no failure
	}
	return err
}

// readAhead is a buffered file. The library reads a block at a time, and seeks to learn the size.
type readAhead struct {
	buffer *bufio.Reader
	file   io.ReadSeeker
}

func (r readAhead) Read(p []byte) (int, error) { return r.buffer.Read(p) }

func (r readAhead) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekCurrent {
		offset -= int64(r.buffer.Buffered())
	}
	r.buffer.Reset(r.file)
	return r.file.Seek(offset, whence)
}
