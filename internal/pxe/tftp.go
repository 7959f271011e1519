package pxe

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"path"
	"strings"
	"time"

	"github.com/pin/tftp/v3"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ipxe"
)

const (
	autoexec = "autoexec.ipxe"
	// maxTransfers bounds the sockets and files that a flood of requests can hold.
	maxTransfers = 1024
	// tftpOverhead is the IP, UDP and TFTP headers. The library forgets the last.
	tftpOverhead = 20 + 8 + 4
)

// The text of an error goes to the client.
var (
	errNoFile = errors.New("no such file")
	errBusy   = errors.New("too many transfers; try again")
)

func serveTFTP(ctx context.Context, conn *net.UDPConn, r *responder) error {
	slots := make(chan struct{}, maxTransfers)
	server := tftp.NewServer(func(name string, transfer io.ReaderFrom) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return r.send(tftpName(name), transfer)
		default:
			return errBusy
		}
	}, nil)
	server.SetBlockSize(r.link.MTU - tftpOverhead)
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

func (r *responder) send(name string, transfer io.ReaderFrom) error {
	var content io.ReadSeeker = bytes.NewReader(ipxe.Autoexec(r.fleet.BootURL))
	if name != autoexec {
		file, err := r.loaders.open(name)
		if err != nil {
			return errNoFile // firmware probes for files, so this is no failure
		}
		defer file.Close()
		content = file
	}
	from := addrOf(transfer.(tftp.OutgoingTransfer).RemoteAddr().IP)
	if m := r.fleet.At(from); m != nil {
		r.fleet.Saw(m, from, fleet.StepLoader, name)
	}
	// OVMF asks for the size, aborts, and asks again, so an error here is not logged.
	_, err := transfer.ReadFrom(content)
	return err
}
