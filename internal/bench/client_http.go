package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// anyAddr leaves a client's address to the kernel.
var anyAddr = netip.IPv4Unspecified()

// A connection asks for one thing at a time. It takes far less CPU from the servers
// than http.Client does.
type connection struct {
	net.Conn
	reader *bufio.Reader
	host   string
	body   bytes.Buffer
}

func dial(from netip.Addr, address string) (*connection, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}, Timeout: patience}
	conn, err := dialer.Dial("tcp4", address)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, reader: bufio.NewReader(conn), host: address}, conn.SetDeadline(time.Now().Add(patience))
}

// open returns the body of a reply with status 200. Closing the connection closes it.
func (c *connection) open(path string) (io.Reader, error) {
	if _, err := c.Write([]byte("GET " + path + " HTTP/1.1\r\nHost: " + c.host + "\r\n\r\n")); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // Close would read a large asset to its end.
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(reply.Body, 200)) // only for the message
		return nil, fmt.Errorf("%s: %s: %s", path, reply.Status, text)
	}
	return reply.Body, nil
}

// get returns a whole body, which is good until the next.
func (c *connection) get(path string) ([]byte, error) {
	body, err := c.open(path)
	if err != nil {
		return nil, err
	}
	c.body.Reset()
	_, err = c.body.ReadFrom(body)
	return c.body.Bytes(), err
}

// fetch is get on a connection of its own.
func fetch(from netip.Addr, address, path string) ([]byte, error) {
	c, err := dial(from, address)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.get(path)
}
