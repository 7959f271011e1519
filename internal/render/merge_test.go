package render_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coreos/ignition/v2/config/v3_6"
	"pgregory.net/rapid"

	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/testkit"
)

func ignition(t *testing.T, local fstest.MapFS, texts ...string) []byte {
	t.Helper()
	config, problems := merge(local, texts...)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return config.JSON([]render.File{{Path: render.HostnamePath, Mode: 0o644, Contents: []byte("node\n")}})
}

func file(t *testing.T, config []byte, path string) string {
	t.Helper()
	text, err := render.FileIn(config, path)
	testkit.OK(t, err)
	return string(text)
}

func TestLocalFiles(t *testing.T) {
	const binary = "\xff\xfe\x00\r\n\x80"
	config := ignition(t, fstest.MapFS{
		"common/blob":    {Data: []byte(binary)},
		"s/dos.txt":      {Data: []byte("a\r\nb\r\n")},
		"s/script":       {Data: []byte("\ufeff#!/bin/sh\r\ntrue\r\n")},
		"s/empty":        {},
		"s/a.service":    {Data: []byte("\ufeff[Unit]\r\n")},
		"s/keys":         {Data: []byte("key-two\r\n\r\nkey-three")},
		"s/more.ign":     {Data: []byte(`{"ignition": {"version": "3.5.0"}, "storage": {"files": [{"path": "/etc/more", "contents": {"source": "data:,more"}}]}}`)},
		"s/tree/bin/run": {Data: []byte("#!/bin/sh\r\n"), Mode: 0o755},
		"s/tree/link":    {Data: []byte("bin/run"), Mode: fs.ModeSymlink},
	}, `ignition: {config: {merge: [{local: more.ign}]}}
passwd: {users: [{name: core, ssh_authorized_keys_local: [keys], ssh_authorized_keys: [key-one]}]}
systemd: {units: [{name: a.service, contents_local: a.service}]}
storage:
  trees: [{local: tree, path: /opt/app}]
  files:
    - {path: /etc/blob, contents: {local: ../common/blob}}
    - {path: /etc/dos, contents: {local: dos.txt}, append: [{local: empty}, {inline: c}]}
    - {path: /etc/script, contents: {local: script}}
    - path: /etc/block
      mode: 0600
      contents:
        inline: |2+
            indented

          	tab 

`)
	for path, want := range map[string]string{
		"/etc/blob": binary, "/etc/dos": "a\r\nb\r\nc", "/etc/script": "#!/bin/sh\ntrue\n", "/etc/more": "more",
		"/etc/systemd/system/a.service": "[Unit]\n", "/var/opt/app/bin/run": "#!/bin/sh\n", "/etc/block": "  indented\n\n\ttab \n\n",
	} {
		testkit.Equal(t, path, file(t, config, path), want)
	}
	testkit.Contains(t, string(config), `["key-one","key-two","key-three"]`, `"version":"3.5.0"`, `"target":"bin/run"`, `"mode":493`, `"mode":384`)
	if bytes.Contains(config, []byte(`"merge"`)) {
		t.Errorf("the config is not flat: %s", config)
	}
}

func TestTranslationIsCachedByContent(t *testing.T) {
	var translator render.Translator
	var parts []render.Part
	for i, text := range []string{"one", "one", "two"} {
		dir := fmt.Sprint("dir", i)
		part, _ := translator.Translate(render.Snippet{
			File: dir + "/a.bu", Text: []byte(testkit.Butane + files("{path: /etc/a, contents: {local: x}}")),
			Files: fstest.MapFS{dir + "/x": {Data: []byte(text)}},
		})
		parts = append(parts, part)
	}
	testkit.Equal(t, "translations", translator.Translations, 2)
	config, _ := render.Merge(parts)
	testkit.Equal(t, "/etc/a", file(t, config.JSON([]render.File{{Path: render.EnvPath}}), "/etc/a"), "two")
}

// For any snippets, the last one to give a file contents decides them, and the
// result is valid in the highest spec among them.
func TestMergeProperty(t *testing.T) {
	specs := []string{"3.0.0", "3.1.0", "3.2.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0", "3.6.0"}
	testkit.Property(t, func(t *rapid.T) {
		var texts []string
		want, newest := map[string]string{}, 0
		for range rapid.IntRange(1, 4).Draw(t, "snippets") {
			version, path := rapid.IntRange(0, 7).Draw(t, "version"), rapid.SampledFrom([]string{"/etc/a", "/var/b"}).Draw(t, "path")
			text := rapid.StringMatching(`[a-z{}"$ ]{0,12}`).Draw(t, "text")
			contents := fmt.Sprintf("{inline: %q}", text)
			if rapid.Bool().Draw(t, "remote") {
				text, contents = "remote", "{source: 'https://example.com/', compression: gzip, verification: {hash: sha512-"+strings.Repeat("0", 128)+"}}"
			}
			texts = append(texts, fmt.Sprintf("variant: fcos\nversion: 1.%d.0\n", version)+files("{path: "+path+", mode: 0644, contents: "+contents+"}"))
			want[path], newest = text, max(newest, version)
		}
		config, problems := merge(nil, texts...)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		out := config.JSON([]render.File{{Path: render.EnvPath, Mode: 0o644}})
		if _, report, err := v3_6.ParseCompatibleVersion(out); err != nil || len(report.Entries) > 0 || !bytes.Contains(out, []byte(`"version":"`+specs[newest]+`"`)) {
			t.Fatalf("not valid as %s: %v %v\n%s", specs[newest], err, report, out)
		}
		for path, text := range want {
			if got, err := render.FileIn(out, path); (err != nil) != (text == "remote") || err == nil && string(got) != text {
				t.Fatalf("%s: got %q, %v; want %q", path, got, err, text)
			}
		}
	})
}

// The real engine writes what FileIn shows, over a file that the OS ships and in
// place of one that had a hash and compression.
func TestRealIgnition(t *testing.T) {
	engine, err := exec.LookPath(os.Getenv("RACKWAKE_TEST_IGNITION"))
	if err != nil || os.Geteuid() != 0 {
		testkit.Require(t, fmt.Errorf("this needs root, and Ignition's engine in RACKWAKE_TEST_IGNITION; run `make test`"))
	}
	config := ignition(t, nil,
		files("{path: /etc/hosts, contents: {source: 'https://example.com/', compression: gzip, verification: {hash: sha256-"+strings.Repeat("0", 64)+"}}}"),
		`{"ignition": {"version": "3.0.0"}, "storage": {"files": [{"path": "/etc/hosts", "mode": 420, "contents": {"source": "data:,mine"}}]}}`,
		files("{path: /etc/hosts, append: [{inline: ' too'}]}")+"systemd: {units: [{name: a.service, dropins: [{name: b.conf, contents: '[Unit]'}]}]}")
	dirs := testkit.Site(t, testkit.Files{"config.ign": string(config), "root/etc/hosts": "shipped"})
	in := func(name string) string { return filepath.Join(dirs.Data, name) }
	for _, stage := range []string{"fetch-offline", "files"} {
		cmd := exec.CommandContext(t.Context(), engine, "-platform", "file", "-stage", stage, "-root", in("root"), "-log-to-stdout",
			"-config-cache", in("cache"), "-state-file", in("state"), "-neednet", in("neednet"))
		cmd.Env = append(os.Environ(), "IGNITION_CONFIG_FILE="+in("config.ign"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", stage, err, out)
		}
	}
	for path, want := range map[string]string{"/etc/hosts": "mine too", "/etc/hostname": "node\n", "/etc/systemd/system/a.service.d/b.conf": "[Unit]"} {
		written, err := os.ReadFile(in("root" + path))
		testkit.OK(t, err)
		testkit.Equal(t, "written "+path, string(written), want)
		testkit.Equal(t, "shown "+path, file(t, config, path), want)
	}
}
