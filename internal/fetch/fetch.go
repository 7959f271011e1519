// Package fetch owns downloads. Nothing else in Rackwake reaches for the internet,
// and nothing that it gets is served before it is verified.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/rackwake/rackwake/internal/site"
)

// A Fetcher fills a site's assets folder.
type Fetcher struct {
	Assets string
	Client *http.Client
	// Mirror, unless it is nil, stands in for the origin of metadata and files.
	Mirror *url.URL
	// KeyringFile, unless it is empty, stands in for Fedora's published keyring.
	KeyringFile string
	// Out gets a line for each file. Bars, unless it is nil, is a terminal for progress bars.
	Out, Bars io.Writer

	streams map[string]*stream
	keyring openpgp.EntityList
}

// OS gets the files of a release that the assets folder lacks, and checks those that
// it has. It goes on after a file that fails.
func (f *Fetcher) OS(ctx context.Context, r site.Release) error {
	artifacts, err := f.artifacts(ctx, r)
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range site.OSFiles {
		path := filepath.Join(f.Assets, r.Path(), name)
		outcome, err := f.place(ctx, artifacts[name], path)
		failures = append(failures, f.tell(path, outcome, err))
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

const alreadyThere = "already there"

// tell prints how a file came to be in place, or returns why it is not.
func (f *Fetcher) tell(path, outcome string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	fmt.Fprintf(f.Out, "%s: %s\n", path, outcome)
	return nil
}

// place sees to it that path holds an artifact, and says how.
func (f *Fetcher) place(ctx context.Context, a artifact, path string) (string, error) {
	if a.Location == "" || a.Signature == "" || a.SHA256 == "" {
		return "", errors.New("the release's metadata does not list this file with a hash and a signature; pin another release")
	}
	if there, err := a.checkExisting(path); there {
		return alreadyThere, err
	}

	keyring, err := f.keys(ctx)
	if err != nil {
		return "", err
	}
	signature, err := f.document(ctx, f.mirrored(a.Signature))
	if err != nil {
		return "", err
	}
	var signer string
	err = f.download(ctx, f.mirrored(a.Location), path, func(file io.ReaderAt) error {
		if err := a.checkHash(whole(file)); err != nil {
			return err
		}
		signer, err = checkSignature(keyring, whole(file), signature)
		return err
	})
	return "downloaded; signed by " + signer, err
}
