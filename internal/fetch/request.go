package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	maxDocumentSize = 32 << 20
	// patience is how long a server may send nothing.
	patience = time.Minute
)

var (
	errMissing = errors.New("is missing")
	errStalled = fmt.Errorf("nothing came for %s", patience)
)

// mirrored returns where to get what upstream has at a location.
func (f *Fetcher) mirrored(location string) string {
	parsed, err := url.Parse(location)
	if f.Mirror == nil || err != nil { // the request then fails with that error
		return location
	}
	return f.Mirror.JoinPath(parsed.EscapedPath()).String()
}

// redacted leaves a mirror's password out of a message.
func redacted(location string) string {
	if parsed, err := url.Parse(location); err == nil {
		return parsed.Redacted()
	}
	return location
}

// get calls use with the reply to a request for the bytes from an offset on. It gives
// up on a server that goes quiet, however long a lively one takes.
func (f *Fetcher) get(ctx context.Context, location string, offset int64, use func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errStalled) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return err
	}
	// Offsets count the file's own bytes.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	reply, err := f.Client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK, http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
	case http.StatusNotFound, http.StatusForbidden: // an object store says 403 for a key that it lacks
		return fmt.Errorf("%s %w: %s", redacted(location), errMissing, reply.Status)
	default:
		return fmt.Errorf("%s answers %s; try again later", redacted(location), reply.Status)
	}
	reply.Body = watched{reply.Body, watchdog}
	return use(reply)
}

type watched struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(patience)
	return w.ReadCloser.Read(p)
}

// document returns a small file whole.
func (f *Fetcher) document(ctx context.Context, location string) (text []byte, err error) {
	err = f.get(ctx, location, 0, func(reply *http.Response) error {
		if text, err = io.ReadAll(io.LimitReader(reply.Body, maxDocumentSize+1)); err != nil {
			return fmt.Errorf("%s was cut off (%w); run fetch again", redacted(location), err)
		}
		if len(text) > maxDocumentSize {
			return fmt.Errorf("%s is larger than the limit of %d MiB; check --mirror", redacted(location), maxDocumentSize>>20)
		}
		return nil
	})
	return text, err
}
