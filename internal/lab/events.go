package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"
)

// Event is a line of `rackwake events --json`.
type Event struct {
	Time    time.Time `json:"time"`
	Machine string    `json:"machine"`
	Kind    string    `json:"kind"`
	Message string    `json:"message"`
}

// Events returns the site's timeline so far.
func (s *Server) Events(ctx context.Context) ([]Event, error) {
	output, err := s.Run(ctx, "events", "--json")
	if err != nil {
		return nil, err
	}
	var events []Event
	err = decodeEvents(bytes.NewReader(output), func(e Event) { events = append(events, e) })
	return events, err
}

// Follow passes each event to show as it happens, on another goroutine. After
// stop has returned, show is not called again.
func (s *Server) Follow(show func(Event)) (stop func() error, err error) {
	reader, writer := io.Pipe()
	cmd := exec.Command(s.binary, s.args("events", "--follow", "--json")...)
	cmd.Stdout = writer
	p, err := s.lab.spawn(s.lab.net, "rackwake.events", cmd)
	if err != nil {
		return nil, err
	}
	decoded := make(chan error, 1)
	go func() {
		decoded <- errors.Join(decodeEvents(reader, show), reader.Close())
	}()
	return func() error {
		p.kill()
		return errors.Join(writer.Close(), <-decoded)
	}, nil
}

func decodeEvents(r io.Reader, each func(Event)) error {
	decoder := json.NewDecoder(r)
	for {
		var event Event
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading rackwake events: %w", err)
		}
		each(event)
	}
}
