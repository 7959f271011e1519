package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rackwake/rackwake/internal/site"
)

// Download gets a file that a profile needs, or checks it if it is there.
func (f *Fetcher) Download(ctx context.Context, d site.Download) error {
	to := filepath.Join(f.Assets, d.Path)
	outcome, err := f.placeDownload(ctx, d, to)
	return f.tell(to, outcome, err)
}

func (f *Fetcher) placeDownload(ctx context.Context, d site.Download, to string) (string, error) {
	sum, err := f.checksum(ctx, d)
	if err != nil {
		return "", err
	}
	a := artifact{SHA256: sum}
	if there, err := a.checkExisting(to); there {
		return alreadyThere, err
	}
	return "downloaded; its SHA-256 is right", f.download(ctx, f.mirrored(d.URL), to, func(file io.ReaderAt) error {
		return a.checkHash(whole(file))
	})
}

// checksumLine is a line as sha256sum writes it, or a hash alone.
var checksumLine = regexp.MustCompile(`^([[:xdigit:]]{64})(?:\s+\*?(?:\./)?(.+))?$`)

// checksum returns the SHA-256 that upstream has published for a download.
func (f *Fetcher) checksum(ctx context.Context, d site.Download) (string, error) {
	source, err := url.Parse(d.URL)
	if err != nil {
		return "", err
	}
	location, name := f.mirrored(d.SHA256URL), path.Base(source.Path)
	text, err := f.metadata(ctx, location)
	if errors.Is(err, errMissing) {
		return "", fmt.Errorf("%w; check that kubernetes_version in %s is a release, and that any mirror has it", err, d.NeededAt.File)
	} else if err != nil {
		return "", err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range lines {
		match := checksumLine.FindStringSubmatch(strings.TrimSpace(line))
		if match != nil && (match[2] == name || match[2] == "" && len(lines) == 1) {
			return match[1], nil
		}
	}
	return "", fmt.Errorf("%s lists no SHA-256 for %s, so that cannot be verified; check --mirror, any proxy, and the profile's sha256_url", redacted(location), name)
}
