package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// A pattern repeats to fill a file of any size, so that clients can check each byte cheaply.
type pattern []byte

func newPattern() pattern {
	// The length is prime, so a block or a page in the wrong place does not match.
	p := make(pattern, 100_003)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // it cannot fail
	return p
}

func (p pattern) write(path string, size int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for ; size > 0 && err == nil; size -= len(p) {
		_, err = file.Write(p[:min(size, len(p))])
	}
	// Otherwise the disk would be busy with it during someone's turn.
	return errors.Join(err, file.Sync(), file.Close())
}

// check compares a part of a file with what belongs at its offset.
func (p pattern) check(offset int, part []byte) error {
	for len(part) > 0 {
		want := p[offset%len(p):]
		n := min(len(want), len(part))
		if !bytes.Equal(part[:n], want[:n]) {
			return fmt.Errorf("wrong bytes after offset %d", offset)
		}
		offset, part = offset+n, part[n:]
	}
	return nil
}

// read checks that a stream is size bytes of the pattern.
func (p pattern) read(stream io.Reader, size int) error {
	for offset, buffer := 0, make([]byte, 128<<10); ; {
		n, err := stream.Read(buffer)
		if wrong := p.check(offset, buffer[:n]); wrong != nil {
			return wrong
		}
		switch offset += n; {
		case errors.Is(err, io.EOF) && offset != size:
			return fmt.Errorf("%d bytes came, not %d", offset, size)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}
