package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwake/rackwake/internal/site"
)

const upstream = "https://builds.coreos.fedoraproject.org"

// An artifact is a file as upstream's metadata lists it. Its name is never made up
// here, since upstream has changed such names before.
type artifact struct {
	Location  string `json:"location"`
	Signature string `json:"signature"`
	SHA256    string `json:"sha256"`
}

// A stream's metadata lists only its current release.
type stream struct {
	Architectures map[site.Arch]struct {
		Artifacts struct {
			Metal struct {
				Release string `json:"release"`
				Formats struct {
					PXE map[string]artifact `json:"pxe"`
				} `json:"formats"`
			} `json:"metal"`
		} `json:"artifacts"`
	} `json:"architectures"`
}

// A build is the meta.json in the folder of any release.
type build struct {
	Images map[string]struct {
		Path   string `json:"path"`
		SHA256 string `json:"sha256"`
	} `json:"images"`
}

// upstreamKey is upstream's word for one of site.OSFiles.
func upstreamKey(name string) string {
	return strings.TrimSuffix(name, ".img")
}

// artifacts returns a release's files by their names in the assets folder.
func (f *Fetcher) artifacts(ctx context.Context, r site.Release) (map[string]artifact, error) {
	current, err := f.stream(ctx, r.Stream)
	if err != nil {
		return nil, err
	}
	artifacts := map[string]artifact{}
	metal := current.Architectures[r.Arch].Artifacts.Metal
	if metal.Release == r.Version {
		for _, name := range site.OSFiles {
			artifacts[name] = metal.Formats.PXE[upstreamKey(name)]
		}
		return artifacts, nil
	}

	folder := fmt.Sprintf("%s/prod/streams/%s/builds/%s/%s/", upstream, r.Stream, r.Version, r.Arch)
	older, err := readJSON[build](ctx, f, folder+"meta.json")
	if errors.Is(err, errMissing) {
		return nil, fmt.Errorf("the %s stream has no release %s for %s (%w); check os_version, os_stream and arch", r.Stream, r.Version, r.Arch, err)
	} else if err != nil {
		return nil, err
	}
	for _, name := range site.OSFiles {
		if image, listed := older.Images["live-"+upstreamKey(name)]; listed {
			artifacts[name] = artifact{folder + image.Path, folder + image.Path + ".sig", image.SHA256}
		}
	}
	return artifacts, nil
}

func (f *Fetcher) stream(ctx context.Context, name string) (*stream, error) {
	if s := f.streams[name]; s != nil {
		return s, nil
	}
	s, err := readJSON[stream](ctx, f, upstream+"/streams/"+name+".json")
	if err != nil {
		return nil, err
	}
	if f.streams == nil {
		f.streams = map[string]*stream{}
	}
	f.streams[name] = s
	return s, nil
}

// Newer returns the stream's current release if OS has found it to be newer than r.
func (f *Fetcher) Newer(r site.Release) (string, bool) {
	s := f.streams[r.Stream]
	if s == nil {
		return "", false
	}
	current := s.Architectures[r.Arch].Artifacts.Metal.Release
	return current, slices.Compare(numbers(current), numbers(r.Version)) > 0
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part) // a word, as in a development build, counts as 0
		parts = append(parts, n)
	}
	return parts
}

// metadata returns a document that is the first to be asked of its server.
func (f *Fetcher) metadata(ctx context.Context, location string) ([]byte, error) {
	text, err := f.document(ctx, location)
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return nil, fmt.Errorf("%w; check the network, or name a copy with --mirror", err)
	}
	return text, err
}

func readJSON[T any](ctx context.Context, f *Fetcher, location string) (*T, error) {
	location = f.mirrored(location)
	text, err := f.metadata(ctx, location)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, fmt.Errorf("%s is not Fedora CoreOS's metadata (%w); check --mirror, and any proxy", redacted(location), err)
	}
	return value, nil
}
