package fetch_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/rackwake/rackwake/internal/fetch"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// A paperMirror stands in for a mirror, with no socket. It has a text for each extension.
type paperMirror struct {
	t     *testing.T
	texts map[string]string
}

func (m paperMirror) RoundTrip(r *http.Request) (*http.Response, error) {
	Equal(m.t, "the host that is asked", r.URL.Host, "mirror.invalid")
	reply := httptest.NewRecorder()
	_, _ = reply.WriteString(m.texts[path.Ext(r.URL.Path)])
	return reply.Result(), nil
}

// FuzzMetadata expects no metadata to lead past the mirror, or to put an unsigned file in place.
func FuzzMetadata(f *testing.F) {
	const good, bad = "signed", "forged"
	for _, file := range [][2]string{{"a.img", good}, {"a.bad", bad}, {"../../a.img", bad}, {"%zz", good}} {
		artifact := fmt.Sprintf(`{"location": "https://upstream.invalid/%s", "path": %[1]q, "signature": "//other.invalid/a.sig", "sha256": "%x"}`, file[0], sha256.Sum256([]byte(file[1])))
		f.Add(fmt.Sprintf(`{"architectures": {"x86_64": {"artifacts": {"metal": {"release": %q, "formats": {"pxe": {"kernel": %s, "initramfs": %[2]s, "rootfs": %[2]s}}}}}}}`, current.Version, artifact))
		f.Add(`{"images": {"live-kernel": ` + artifact + `}}`)
	}
	f.Add("null")
	f.Fuzz(func(t *testing.T, metadata string) {
		var keyring bytes.Buffer
		key := newKey(t)
		OK(t, key.Serialize(&keyring))
		dirs := Site(t, Files{"keyring": keyring.String()})
		fetcher := fetch.Fetcher{
			Assets: dirs.Assets, KeyringFile: filepath.Join(dirs.Data, "keyring"), Out: io.Discard, Mirror: &url.URL{Scheme: "http", Host: "mirror.invalid", Path: "/"},
			Client: &http.Client{Transport: paperMirror{t, map[string]string{".json": metadata, ".img": good, ".bad": bad, ".sig": sign(t, key, good)}}},
		}
		failure, placed := fetcher.OS(t.Context(), current), 0
		for _, name := range site.OSFiles {
			if text, err := os.ReadFile(filepath.Join(dirs.Assets, current.Path(), name)); err == nil {
				Equal(t, name, string(text), good)
				placed++
			}
		}
		if (failure == nil) != (placed == len(site.OSFiles)) {
			t.Errorf("%d files are in place, and the error is %v", placed, failure)
		}
	})
}
