package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// startProfile has perf sample this process and all that it starts from now on. Unlike
// Go's profiler it needs nothing from a server, and sees the kernel and the peers too.
func startProfile(dir, row string) (end func() error, err error) {
	if dir == "" {
		return func() error { return nil }, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	data := filepath.Join(dir, row+".data")
	// perf starts cat once it is recording, and stops when cat does.
	record := exec.Command("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", "999", "-g", "-o", data, "-p", strconv.Itoa(os.Getpid()), "--", "cat")
	var said bytes.Buffer
	record.Stderr = &said
	in, inErr := record.StdinPipe()
	out, outErr := record.StdoutPipe()
	if err := errors.Join(inErr, outErr, record.Start()); err != nil {
		return nil, fmt.Errorf("--profile needs perf, which Debian has in linux-perf: %w", err)
	}
	_, _ = in.Write([]byte{0}) // if this fails, so does the read
	if _, err := io.ReadFull(out, make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("perf record: %w: %s", record.Wait(), &said)
	}
	return func() error {
		if err := errors.Join(in.Close(), record.Wait()); err != nil {
			return fmt.Errorf("perf record: %w: %s", err, &said)
		}
		report, err := exec.Command("perf", "report", "-i", data, "--stdio", "--children", "-g", "none", "--sort", "comm,symbol", "--percent-limit", "0.2", "--quiet").Output()
		if err != nil {
			return fmt.Errorf("perf report: %w", err)
		}
		return os.WriteFile(filepath.Join(dir, row+".txt"), report, 0o644)
	}, nil
}
