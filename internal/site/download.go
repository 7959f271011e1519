package site

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
)

// A Download is a file that a profile's machines get from the assets folder.
type Download struct {
	// Path is its name in the assets folder.
	Path string
	// URL is where it is published, and SHA256URL where its checksum is.
	URL, SHA256URL string
	NeededAt       problem.Place
}

// Downloads returns each file that a machine's profile needs, once.
func (s *Snapshot) Downloads() []Download {
	var downloads []Download
	seen := map[*Cluster]bool{}
	for _, m := range s.Machines {
		if seen[m.Cluster] {
			continue
		}
		seen[m.Cluster] = true
		for _, d := range m.Cluster.downloads {
			if !slices.ContainsFunc(downloads, func(other Download) bool { return other.Path == d.Path && other.URL == d.URL }) {
				downloads = append(downloads, d)
			}
		}
	}
	return downloads
}

const (
	versionPlaceholder = "{version}"
	archPlaceholder    = "{arch}"
	goArchPlaceholder  = "{goarch}"
)

// A pattern is a path or a URL with placeholders.
type pattern string

func (p pattern) has(placeholder string) bool {
	return strings.Contains(string(p), placeholder)
}

func (p pattern) variesByArch() bool {
	return p.has(archPlaceholder) || p.has(goArchPlaceholder)
}

func (p pattern) fill(version string, arch Arch) string {
	goArch := map[Arch]string{AMD64: "amd64", ARM64: "arm64"}[arch]
	return strings.NewReplacer(versionPlaceholder, version, archPlaceholder, string(arch), goArchPlaceholder, goArch).Replace(string(p))
}

// example fills in a pattern, to see whether the result can be right.
func example(s string) (string, error) {
	filled := pattern(s).fill("v1.34.1", AMD64)
	if strings.ContainsAny(filled, "{}") {
		return "", fmt.Errorf("the placeholders are %s, %s and %s; use one of those", versionPlaceholder, archPlaceholder, goArchPlaceholder)
	}
	return filled, nil
}

var assetPathPattern = regexp.MustCompile(`^[\w./+-]+$`)

func parseAssetPath(s string) (pattern, error) {
	name, err := example(s)
	if err == nil && (!servable(name) || !assetPathPattern.MatchString(name)) {
		err = errors.New("not a name that is served; give a path from assets/ in letters, digits and . _ + -, with no part that starts with a dot")
	}
	return pattern(s), err
}

func parseDownloadURL(s string) (pattern, error) {
	location, err := example(s)
	if err != nil {
		return "", err
	}
	if u, err := url.Parse(location); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", errors.New("not a URL; write it as in https://example.com/tool")
	}
	return pattern(s), nil
}

// A downloadPattern is a Download as profile.yaml lists it.
type downloadPattern struct {
	at                   problem.Place
	path, url, sha256URL pattern
	// only, unless it is empty, is the one architecture that needs it.
	only Arch
}

func (d *decoder) readDownload(n *yaml.Node) downloadPattern {
	p, before := downloadPattern{at: d.at(n)}, len(d.problems)
	given := keys[*downloadPattern]{
		"path":       {read: func(p *downloadPattern, f field) { p.path = one(d, f, parseAssetPath) }},
		"url":        {read: func(p *downloadPattern, f field) { p.url = one(d, f, parseDownloadURL) }},
		"sha256_url": {read: func(p *downloadPattern, f field) { p.sha256URL = one(d, f, parseDownloadURL) }},
		"arch":       {read: func(p *downloadPattern, f field) { p.only = one(d, f, parseArch) }},
	}.decode(d, n, "a download", &p)
	if len(d.problems) > before {
		return p
	}
	for _, key := range []string{"path", "url", "sha256_url"} {
		if given[key].key == nil {
			d.errorf(n, "this download has no %s; add it", key)
			return p
		}
	}
	source := p.url + p.sha256URL
	if source.has(versionPlaceholder) && !p.path.has(versionPlaceholder) {
		d.errorf(given["path"].key, "every version would get this one path; put %s in it", versionPlaceholder)
	}
	if source.variesByArch() && !p.path.variesByArch() && p.only == "" {
		d.errorf(given["path"].key, "every architecture would get this one path; put %s in it", archPlaceholder)
	}
	return p
}

func (p downloadPattern) fill(c *Cluster, arch Arch) Download {
	// Object stores read a bare plus sign in a path as a space.
	escaped := url.QueryEscape(c.kubernetesVersion)
	return Download{p.path.fill(c.kubernetesVersion, arch), p.url.fill(escaped, arch), p.sha256URL.fill(escaped, arch), c.profileAt}
}
