package fetch_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/rackwake/rackwake/internal/fetch"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

var (
	current = site.Release{Stream: "stable", Version: "44.20260707.3.1", Arch: site.AMD64}
	older   = site.Release{Stream: "stable", Version: "41.20250105.3.0", Arch: site.ARM64}
)

const rootfs = "/prod/streams/stable/builds/44.20260707.3.1/x86_64/new-rootfs"

func newKey(t *testing.T) *openpgp.Entity {
	t.Helper()
	key, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	OK(t, err)
	return key
}

func sign(t *testing.T, key *openpgp.Entity, text string) string {
	t.Helper()
	var signature bytes.Buffer
	OK(t, openpgp.DetachSign(&signature, key, strings.NewReader(text), nil))
	return signature.String()
}

// A mirror is a local server shaped like upstream, under the path /fcos.
type mirror struct {
	t      *testing.T
	url    *url.URL
	key    *openpgp.Entity
	assets string

	mu    sync.Mutex
	files map[string]string
	// cutAt ends a reply for cutFile at that offset, cuts times.
	cutFile     string
	cutAt, cuts int
	noRanges    bool
	asked       []string
}

func contents(r site.Release, name string) string {
	return strings.Repeat(r.Version+name, 1000)
}

func newMirror(t *testing.T) *mirror {
	t.Helper()
	m := &mirror{t: t, key: newKey(t), assets: t.TempDir(), files: map[string]string{}, cutFile: rootfs}
	var pxe, images []string
	for _, name := range site.OSFiles {
		key := strings.TrimSuffix(name, ".img")
		add := func(r site.Release, file string) (string, [32]byte) {
			p, text := fmt.Sprintf("/prod/streams/stable/builds/%s/%s/%s", r.Version, r.Arch, file), contents(r, name)
			m.files[p], m.files[p+".sig"] = text, sign(t, m.key, text)
			return "https://upstream.invalid" + p, sha256.Sum256([]byte(text))
		}
		location, sum := add(current, "new-"+key)
		pxe = append(pxe, fmt.Sprintf(`%q: {"location": %q, "signature": %q, "sha256": "%x"}`, key, location, location+".sig", sum))
		location, sum = add(older, "old-"+key)
		images = append(images, fmt.Sprintf(`"live-%s": {"path": %q, "sha256": "%x"}`, key, path.Base(location), sum))
	}
	metal := `{"artifacts": {"metal": {"release": "44.20260707.3.1", "formats": {"pxe": {` + strings.Join(pxe, ",") + `}}}}}`
	m.files["/streams/stable.json"] = `{"architectures": {"x86_64": ` + metal + `, "aarch64": ` + metal + `}}`
	m.files["/prod/streams/stable/builds/41.20250105.3.0/aarch64/meta.json"] = `{"images": {` + strings.Join(images, ",") + `}}`

	server := httptest.NewServer(http.StripPrefix("/fcos", m))
	t.Cleanup(server.Close)
	m.url, _ = url.Parse(server.URL + "/fcos/")
	return m
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.asked = append(m.asked, strings.TrimSpace(path.Base(r.URL.Path)+" "+r.Header.Get("Range")))
	text, found := m.files[r.URL.Path]
	if m.noRanges {
		r.Header.Del("Range")
	}
	switch {
	case !found:
		http.NotFound(w, r)
	case r.URL.Path == m.cutFile && m.cuts > 0:
		m.cuts--
		whole := httptest.NewRecorder()
		http.ServeContent(whole, r, "", time.Time{}, strings.NewReader(text))
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()-(len(text)-m.cutAt)])
	default:
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

// local keeps a test off the internet, and plays Fedora's own site.
type local struct{ keyring []byte }

func (l local) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.String() == "https://fedoraproject.org/fedora.gpg" {
		reply := httptest.NewRecorder()
		_, _ = reply.Write(l.keyring)
		return reply.Result(), nil
	}
	if r.URL.Hostname() != "127.0.0.1" {
		return nil, errors.New("the request went past the mirror")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (m *mirror) fetcher() *fetch.Fetcher {
	var keyring bytes.Buffer
	OK(m.t, m.key.Serialize(&keyring))
	return &fetch.Fetcher{Assets: m.assets, Mirror: m.url, Client: &http.Client{Transport: local{keyring.Bytes()}}, Out: &Buffer{}, Bars: &Buffer{}}
}

// run fetches a release, and returns the error's text and what was asked for.
func (m *mirror) run(r site.Release) (failure, asked string) {
	return m.outcome(m.fetcher().OS(m.t.Context(), r))
}

func (m *mirror) outcome(err error) (failure, asked string) {
	if err != nil {
		failure = err.Error()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	asked, m.asked = strings.Join(m.asked, ", "), nil
	return failure, asked
}

// served returns the files of a release that the server would give out.
func (m *mirror) served(r site.Release) string {
	var names []string
	entries, _ := os.ReadDir(filepath.Join(m.assets, r.Path()))
	for _, e := range entries {
		if file, _, err := site.OpenAsset(m.assets, r.Path()+"/"+e.Name()); err == nil {
			text, err := os.ReadFile(file.Name())
			OK(m.t, errors.Join(err, file.Close()))
			Equal(m.t, e.Name()+" is upstream's", string(text) == contents(r, e.Name()), true)
			names = append(names, e.Name())
		}
	}
	return strings.Join(names, " ")
}

const all, noRootfs = "initramfs.img kernel rootfs.img", "initramfs.img kernel"

func TestCurrentAndOlderReleases(t *testing.T) {
	m := newMirror(t)
	for r, metadata := range map[site.Release]string{current: "stable.json", older: "stable.json, meta.json"} {
		failure, _ := m.run(r)
		Equal(t, "failure", failure, "")
		Equal(t, "served", m.served(r), all)
		failure, asked := m.run(r)
		Equal(t, "a second run", failure+asked, metadata)

		f := m.fetcher()
		OK(t, f.OS(t.Context(), r))
		newer, exists := f.Newer(r)
		Equal(t, "newer", fmt.Sprint(newer, exists), fmt.Sprint(current.Version, r == older))
	}
	failure, _ := m.run(site.Release{Stream: "stable", Version: "44.20260101.3.0", Arch: site.AMD64})
	Contains(t, failure, "the stable stream has no release 44.20260101.3.0 for x86_64", "check os_version")
}

func TestCutDownloadResumes(t *testing.T) {
	m := newMirror(t)
	m.cutAt, m.cuts = 5000, 1
	failure, asked := m.run(current)
	Equal(t, "failure", failure, "")
	Contains(t, asked, "new-rootfs, new-rootfs bytes=5000-")
	Equal(t, "served", m.served(current), all)

	for _, noRanges := range []bool{false, true} {
		m = newMirror(t)
		m.cutAt, m.cuts, m.noRanges = 5000, 2, noRanges
		failure, _ = m.run(current)
		Contains(t, failure, "stopped after 5000 bytes", "run fetch again")
		Equal(t, "served", m.served(current), noRootfs)
		failure, asked = m.run(current)
		Equal(t, "the next run", failure+asked, "stable.json, new-rootfs.sig, new-rootfs bytes=5000-")
		Equal(t, "served", m.served(current), all)
	}
}

func TestStalePartIsStartedOver(t *testing.T) {
	for _, part := range []string{"junk", strings.Repeat("junk", 10000)} {
		m := newMirror(t)
		Write(t, site.Dirs{Data: m.assets}, Files{current.Path() + "/.rootfs.img.part": part})
		failure, _ := m.run(current)
		Equal(t, "failure", failure, "")
		Equal(t, "served", m.served(current), all)
	}
}

func TestWhatFailsItsChecksIsNotServed(t *testing.T) {
	for want, spoil := range map[string]func(*mirror){
		"SHA-256 is not the one":           func(m *mirror) { m.files[rootfs] += "x" },
		"no key in the keyring has signed": func(m *mirror) { m.files[rootfs+".sig"] = sign(t, newKey(t), m.files[rootfs]) },
		"its signature is bad":             func(m *mirror) { m.files[rootfs+".sig"] = sign(t, m.key, "another file") },
		"new-rootfs.sig is missing":        func(m *mirror) { delete(m.files, rootfs+".sig") },
		"is not served":                    func(m *mirror) { m.files[rootfs+".sig"] = "" },
	} {
		m := newMirror(t)
		spoil(m)
		for range 2 {
			failure, _ := m.run(current)
			Contains(t, failure, "rootfs.img: ", want)
			Equal(t, "served", m.served(current), noRootfs)
		}
	}
}

func TestUsersOwnFileIsKept(t *testing.T) {
	m := newMirror(t)
	Write(t, site.Dirs{Data: m.assets}, Files{current.Path() + "/initramfs.img": "customised"})
	failure, _ := m.run(current)
	Contains(t, failure, "initramfs.img: this is not the release's file")
	kept, err := os.ReadFile(filepath.Join(m.assets, current.Path(), "initramfs.img"))
	OK(t, err)
	Equal(t, "contents", string(kept), "customised")
}

func TestKeyringFile(t *testing.T) {
	m := newMirror(t)
	var blocks []string
	for _, key := range []*openpgp.Entity{newKey(t), m.key} {
		var text strings.Builder
		w, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
		OK(t, errors.Join(err, key.Serialize(w), w.Close()))
		blocks = append(blocks, text.String()+"\n")
	}
	dirs := Site(t, Files{"other": blocks[0], "junk": "junk", "both": strings.ReplaceAll(strings.Join(blocks, ""), "\n", "\r\n")})
	for _, c := range [][2]string{{"gone", "no keys"}, {"junk", "no keys"}, {"other", "no key in the keyring"}, {"both", "<nil>"}} {
		f := m.fetcher()
		f.KeyringFile = filepath.Join(dirs.Data, c[0])
		Contains(t, fmt.Sprint(f.OS(t.Context(), current)), c[1])
	}
	Equal(t, "served", m.served(current), all)
}
