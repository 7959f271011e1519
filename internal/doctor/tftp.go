package doctor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/rackwake/rackwake/internal/pxe"
)

const (
	opRead  = 1
	opData  = 3
	opAck   = 4
	opError = 5

	blockSize = 512
	// whole is more than any loader or config has.
	whole = 32 << 20
)

// fetch reads a file by TFTP until it has more than limit bytes. The library's client
// cannot choose its source address.
func (p *player) fetch(ctx context.Context, name string, limit int) (content []byte, err error) {
	conn, err := p.listen(ctx, new(net.ListenConfig))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	peer, send := p.ports.TFTP, fmt.Appendf([]byte{0, opRead}, "%s %s\x00octet\x00", name, pxe.Mark)
	buffer := make([]byte, 4+blockSize)
	for block, done := uint16(1), false; ; {
		if _, err := conn.WriteToUDPAddrPort(send, peer); err != nil || done {
			return content, err
		}
		if err := errors.Join(ctx.Err(), conn.SetReadDeadline(time.Now().Add(patience))); err != nil {
			return nil, err
		}
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errors.New("TFTP does not answer")
		case err != nil:
			return nil, err
		case n < 4 || from.Addr().Unmap() != peer.Addr() || buffer[1] != opData && buffer[1] != opError:
			return nil, fmt.Errorf("%s sends what is no part of the transfer", from)
		case buffer[1] == opError:
			return nil, errors.New(string(bytes.TrimRight(buffer[4:n], "\x00")))
		case binary.BigEndian.Uint16(buffer[2:]) != block:
			continue // the last block again
		}
		content, send, done = append(content, buffer[4:n]...), []byte{0, opAck, buffer[2], buffer[3]}, n < len(buffer)
		if !done && len(content) > limit {
			send, done = []byte{0, opError, 0, 0, 0}, true
		}
		peer, block = netip.AddrPortFrom(peer.Addr(), from.Port()), block+1
	}
}
