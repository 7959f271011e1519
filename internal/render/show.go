package render

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"
)

// maxShown is the size of the largest file whose text is shown.
const maxShown = 128 << 10

// A Shown is a file of a config, fit for a screen that others may see.
type Shown struct {
	Path string `json:"path"`
	Text string `json:"text"`
	// Withheld says why there is no text.
	Withheld string `json:"withheld,omitempty"`
}

// Show returns the files, units and drop-ins of a rendered config by path, without
// what may be secret. It reads nothing else of the config, so password hashes, LUKS
// keys and HTTP headers cannot come out.
func Show(ignition []byte) ([]Shown, error) {
	config, _, err := v3_6.ParseCompatibleVersion(ignition)
	if err != nil {
		return nil, err
	}
	closed := []string{varLinks["/root"], varLinks["/home"]}
	for _, d := range config.Storage.Directories {
		if d.Mode != nil && *d.Mode&0o001 == 0 {
			closed = append(closed, onDisk(d.Path))
		}
	}
	shown := []Shown{}
	for _, f := range config.Storage.Files {
		hidden := slices.ContainsFunc(closed, func(dir string) bool { return below(onDisk(f.Path), dir) })
		if hidden || f.Mode != nil && *f.Mode&0o004 == 0 {
			shown = append(shown, Shown{Path: f.Path, Withheld: "not everyone on the machine may read it"})
		} else {
			shown = append(shown, showFile(f))
		}
	}
	for path, text := range unitFiles(config) {
		shown = append(shown, showText(path, []byte(text)))
	}
	slices.SortFunc(shown, func(a, b Shown) int { return cmp.Compare(a.Path, b.Path) })
	return shown, nil
}

func showFile(f types.File) Shown {
	var whole []byte
	for _, r := range resources(f) {
		// Any part of a URL but its host may be a credential.
		if util.NotEmpty(r.Source) && !strings.HasPrefix(*r.Source, "data:") {
			from := "elsewhere"
			if u, err := url.Parse(*r.Source); err == nil {
				from = cmp.Or(u.Host, from)
			}
			return Shown{Path: f.Path, Withheld: "the machine fetches it from " + from}
		}
		data, err := contents(r)
		if err != nil {
			return Shown{Path: f.Path, Withheld: "it cannot be unpacked"}
		}
		whole = append(whole, data...)
	}
	return showText(f.Path, whole)
}

func showText(path string, text []byte) Shown {
	s := Shown{Path: path}
	switch {
	case len(text) > maxShown:
		s.Withheld = fmt.Sprintf("it is larger than %d KiB", maxShown>>10)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		s.Withheld = "it is not text"
	case secretText.Match(text):
		s.Withheld = "it holds a private key or a Secret"
	case secretPath.MatchString(path) && !bytes.HasPrefix(text, []byte("#!")) && !strings.HasPrefix(path, unitDir):
		s.Withheld = "its name suggests a secret"
	default:
		s.Text = mask(string(text))
	}
	return s
}
