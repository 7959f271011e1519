package bench

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"
)

// blockSize is Rackwake's largest. Clients ask both servers for it, and accept no other.
const blockSize = 1388

// TFTP's opcodes.
const (
	opData    = 3
	opAck     = 4
	opOptions = 6
)

// A download is a TFTP transfer, a block at a time, of a file that holds a pattern.
type download struct {
	conn *net.UDPConn
	// peer is port 69 until the server answers from the transfer's own.
	peer     netip.AddrPort
	answered bool
	buffer   [blockSize + 5]byte
}

func readTFTP(m machine, server netip.AddrPort, from netip.Addr, content pattern, size int) error {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: from.AsSlice()})
	if err != nil {
		return err
	}
	defer conn.Close()
	d := &download{conn: conn, peer: server}
	options, err := d.ask(m, fmt.Appendf(nil, "\x00\x01%s\x00octet\x00tsize\x000\x00blksize\x00%d\x00", loaderName, blockSize), []byte{0, opOptions})
	if err != nil {
		return err
	}
	if !bytes.Contains(options, fmt.Appendf(nil, "blksize\x00%d\x00", blockSize)) || !bytes.Contains(options, fmt.Appendf(nil, "tsize\x00%d\x00", size)) {
		return fmt.Errorf("TFTP's options are %q", options)
	}
	ack, header := []byte{0, opAck, 0, 0}, []byte{0, opData, 0, 0}
	for offset := 0; offset <= size; offset += blockSize {
		binary.BigEndian.PutUint16(header[2:], uint16(offset/blockSize+1))
		block, err := d.ask(m, ack, header)
		if err != nil {
			return err
		}
		if len(block) != min(blockSize, size-offset) {
			return fmt.Errorf("the block at offset %d has %d bytes", offset, len(block))
		}
		if err := content.check(offset, block); err != nil {
			return err
		}
		copy(ack[2:], header[2:])
	}
	_, err = conn.WriteToUDPAddrPort(ack, d.peer)
	return err
}

// ask sends a packet until one comes that starts with header, and returns the rest of that.
func (d *download) ask(m machine, packet, header []byte) ([]byte, error) {
	const tries = 40
	for try := range tries {
		_, err := d.conn.WriteToUDPAddrPort(packet, d.peer)
		if err == nil {
			err = d.conn.SetReadDeadline(time.Now().Add(retryAfter(m, try)))
		}
		for err == nil {
			var n int
			var from netip.AddrPort
			n, from, err = d.conn.ReadFromUDPAddrPort(d.buffer[:])
			switch got := d.buffer[:max(n, 0)]; {
			case err != nil, d.answered && from != d.peer: // a repeated request starts a second transfer
			case bytes.HasPrefix(got, header):
				d.peer, d.answered = from, true
				return got[len(header):], nil
			case n < 4 || got[1] != opData && got[1] != opOptions:
				return nil, fmt.Errorf("TFTP answered %q", got)
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
	return nil, errors.New("TFTP does not answer")
}

// readLoader fetches the loader from the servers' namespace, at the machine's own address.
func readLoader(m machine, content pattern, size int) error {
	return readTFTP(m, netip.AddrPortFrom(netip.MustParseAddr(serverIP), 69), m.addr(), content, size)
}
