package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/rackwake/rackwake/internal/durable"
)

const maxFileSize = 16 << 30

// download gets a file under a hidden name, which is not served, and gives it its
// path once verify has passed it. What an earlier run left is resumed.
func (f *Fetcher) download(ctx context.Context, location, path string, verify func(io.ReaderAt) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// The folder is locked, not the part, which loses its name on the way.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := durable.TryLock(dir); err != nil {
		return fmt.Errorf("cannot lock its folder (%w); let the other fetch finish", err)
	}
	part, err := os.OpenFile(filepath.Join(dir.Name(), "."+filepath.Base(path)+".part"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer part.Close()

	for {
		kept := size(part)
		if err := f.complete(ctx, location, part); err != nil {
			return err
		}
		err := verify(part)
		switch {
		case err == nil:
			if err := part.Sync(); err != nil {
				return err
			}
			return os.Rename(part.Name(), path)
		case !errors.Is(err, errHash):
			return err // the part stays: with the right keyring it need not come again
		case kept == 0:
			return errors.Join(err, os.Remove(part.Name()))
		}
		// The fault may lie in what the earlier run left.
		if err := part.Truncate(0); err != nil {
			return err
		}
	}
}

func size(file *os.File) int64 {
	end, _ := file.Seek(0, io.SeekEnd) // it cannot fail on a regular file
	return end
}

// complete resumes a download for as long as each attempt gets further.
func (f *Fetcher) complete(ctx context.Context, location string, part *os.File) error {
	for {
		before := size(part)
		err := f.get(ctx, location, before, func(reply *http.Response) error { return f.receive(reply, part, before) })
		if err == nil || ctx.Err() != nil || size(part) <= before {
			return err
		}
	}
}

func (f *Fetcher) receive(reply *http.Response, part *os.File, offset int64) error {
	switch {
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil // there is no more; the hash will tell
	case reply.StatusCode == http.StatusOK: // the server knows no ranges
		if err := part.Truncate(0); err != nil {
			return err
		}
		offset = 0
	case !strings.HasPrefix(reply.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)):
		return fmt.Errorf("the server sends another range than was asked for; remove %s and run fetch again", part.Name())
	}
	errTooLarge := fmt.Errorf("it is larger than the limit of %d GiB; check --mirror", maxFileSize>>30)
	if offset+reply.ContentLength > maxFileSize {
		return errTooLarge
	}

	body := io.LimitReader(reply.Body, maxFileSize+1-offset)
	if f.Bars != nil && reply.ContentLength > 0 {
		bar := newBar(f.Bars, strings.TrimSuffix(filepath.Base(part.Name())[1:], ".part"), offset, offset+reply.ContentLength)
		defer bar.remove()
		body = io.TeeReader(body, bar)
	}
	if _, err := io.Copy(part, body); err != nil {
		return fmt.Errorf("the download stopped after %d bytes (%w); run fetch again to resume it", size(part), err)
	}
	if size(part) > maxFileSize {
		return errors.Join(errTooLarge, part.Truncate(0))
	}
	return nil
}
