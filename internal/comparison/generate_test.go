package comparison

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

// The pools are small, so that selectors overlap, tie and miss.
var (
	labelValues = map[string][]string{
		"mac":    {"52:54:00:a1:9c:ae", "52:54:00:b2:2f:86", "0c:c4:7a:00:00:0f"},
		"uuid":   {"16e7d8a7-bfa9-428b-9117-363341bb330b", "A1B2"},
		"os":     {"installed", ""},
		"region": {"eu west", "a&b=c,d", "zürich"},
		"Rack":   {"r1", "R1"},
		"rack":   {"r1", "10"},
	}
	profileIDs    = []string{"worker", "etcd-3.5", "Install_2"}
	ignitionNames = []string{"a.yaml", "b.yaml.tmpl", "sub/c.bu", "d.ign", "e.ignition"}
	genericNames  = []string{"a", "ks.cfg", "b.ign"}
	cloudNames    = []string{"a.yaml", "b.sh"}
)

func pick[T any](t *rapid.T, what string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, what)
}

func some(t *rapid.T, what string, from ...string) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, len(from), rapid.ID).Draw(t, what)
}

func mostly(t *rapid.T, what string) bool {
	return pick(t, what, true, true, true, true, true, true, true, false)
}

// reference mostly names one of a pool, and otherwise nothing or what does not exist.
func reference(t *rapid.T, what string, pool []string) string {
	if mostly(t, "names "+what) {
		return pick(t, what, pool...)
	}
	return pick(t, what, "", "dangling")
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func drawLabels(t *rapid.T) map[string]string {
	labels := map[string]string{}
	for _, key := range some(t, "keys", sortedKeys(labelValues)...) {
		labels[key] = pick(t, key, labelValues[key]...)
	}
	return labels
}

// drawSelector leaves out one of two keys that differ only in case: which of them a template
// gets from Matchbox is chance.
func drawSelector(t *rapid.T) map[string]string {
	selector := drawLabels(t)
	if _, both := selector["Rack"]; both {
		delete(selector, "rack")
	}
	return selector
}

// respell returns labels with their MAC in any of its spellings.
func respell(t *rapid.T, labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	if mac, has := labels["mac"]; has {
		hex := strings.ReplaceAll(mac, ":", "")
		labels["mac"] = pick(t, "spelling", mac, strings.ToUpper(mac), strings.ReplaceAll(mac, ":", "-"), hex[:4]+"."+hex[4:8]+"."+hex[8:])
	}
	return labels
}

func drawQuery(t *rapid.T, labels map[string]string) string {
	var parts []string
	labels = respell(t, labels)
	for _, key := range rapid.Permutation(sortedKeys(labels)).Draw(t, "order") {
		parts = append(parts, key+"="+url.QueryEscape(labels[key]))
	}
	more := some(t, "more", "os=second", "mac=nonsense", "MAC=52-54-00-A1-9C-AE", "hostname=", "flag", "serial=a%20b+c", "bad=%zz", "domain=example.com")
	return strings.Join(append(parts, more...), "&")
}

func encode[T any](t *rapid.T, value T) []byte {
	text, err := json.MarshalIndent(value, "", pick(t, "indent", "", "\t", "  "))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func drawGroup(t *rapid.T, id string, selector map[string]string) *rpcpb.Group {
	g := &rpcpb.Group{Id: id, Name: pick(t, "name", "", "A <group>"), Profile: pick(t, "profile", profileIDs...), Selector: respell(t, selector)}
	if !mostly(t, "its profile exists") {
		g.Profile = "dangling"
	}
	if !mostly(t, "has metadata") {
		g.Metadata = pick(t, "no metadata", nil, []byte("{}"))
		return g
	}
	values := map[string]json.RawMessage{
		"word":   encode(t, rapid.StringMatching(`[a-z][a-z0-9]{0,8}`).Draw(t, "word")),
		"text":   encode(t, rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"ssh-rsa A+/= <a&b>", "two\nlines", "{{.word}}"})).Draw(t, "text")),
		"number": json.RawMessage(pick(t, "number", "3", "0", "-1.50", "2379", "21000000", "1e21", "12345678901234567890")),
		"flag":   encode(t, rapid.Bool().Draw(t, "flag")),
		"list":   encode(t, some(t, "list", "alpha", "beta", "gamma")),
		"nested": json.RawMessage(`{"Inner": {"deep": "x", "n": 1}, "none": null, "list": [{"a": 1}]}`),
	}
	// A selector, and the request, hide metadata of the same name.
	for _, key := range some(t, "other keys", "os", "mac", "request", "Region", "with-dash") {
		values[key] = json.RawMessage(`"from metadata"`)
	}
	g.Metadata = encode(t, values)
	return g
}

func drawProfile(t *rapid.T, id string) *rpcpb.Profile {
	p := &rpcpb.Profile{
		Id: id, Name: pick(t, "name", "", "A profile"), IgnitionId: reference(t, "ignition", ignitionNames),
		GenericId: reference(t, "generic", genericNames), CloudId: reference(t, "cloud", cloudNames),
	}
	if mostly(t, "boots") {
		p.Boot = &rpcpb.Boot{
			Kernel: pick(t, "kernel", "/assets/os/kernel", "http://boot.example.com:8080/vmlinuz?v=1&a=2", "${base}/kernel"),
			Initrd: some(t, "initrd", "--name main /assets/os/initramfs.img", "/assets/rootfs.img", "extra.cpio"),
			Args: some(t, "args", "initrd=main", "console=ttyS0,115200n8", `quoted="a b"`, "{{.word}}", "",
				"ignition.config.url=http://boot/ignition?uuid=${uuid}&mac=${mac:hexhyp}", "coreos.inst.install_dev=/dev/sda"),
		}
	}
	return p
}

// drawText returns lines of a template. Some of them fail for a group that lacks a key.
func drawText(t *rapid.T, prefix string) string {
	lines := some(t, "lines",
		"plain <text> & ünïcode", "{{.word}}", `{{printf "%q" .text}}`, "{{.number}} {{.flag}}", "{{range $i, $e := .list}}{{$i}}={{$e}},{{end}}",
		"{{.nested.Inner.deep}} {{.nested.none}} {{.nested.list}}", "{{.request.raw_query}}", "{{.request.query}}", `{{index .request.query "mac"}}`,
		`{{if index . "os"}}{{.os}}{{else}}no os{{end}}`, `{{index . "mac"}} {{index . "rack"}} {{index . "with-dash"}}`,
		`a {{- /* trimmed */ -}} b {{len .request.query | printf "%03d"}}`, `{{define "part"}}[{{.}}]{{end}}{{template "part" .word}}`)
	if !mostly(t, "needs only metadata") {
		lines = append(lines, pick(t, "label", "{{.uuid}}", "{{.request.query.mac}}"))
	}
	return prefix + strings.Join(append(lines, "end"), "\n"+prefix) + "\n"
}

func drawGeneric(t *rapid.T) string {
	return pick(t, "start", "", "\ufeff", "\r\n") + drawText(t, "") + pick(t, "end", "", "{{.text}}", "\r\n\x00\xff")
}

func drawCloud(t *rapid.T) string {
	if rapid.Bool().Draw(t, "script") {
		return "#!/bin/sh\n" + drawText(t, "# ")
	}
	return "#cloud-config\nwrite_files:\n  - path: /etc/motd\n    content: |\n" + drawText(t, "      ")
}

// drawIgnition keeps to the versions that Matchbox knows. For newer ones it serves an empty config.
func drawIgnition(t *rapid.T, name string) string {
	if strings.HasSuffix(name, ".ign") || strings.HasSuffix(name, ".ignition") {
		version := fmt.Sprintf(`"ignition": {"version": "3.%d.0"%s}`, rapid.IntRange(0, 4).Draw(t, "spec"),
			pick(t, "merge", "", `, "config": {"merge": [{"source": "http://boot.example.com/more.ign"}]}`))
		return "{" + strings.Join(append(some(t, "sections",
			`"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 {{.word}}"]}]}`,
			`"storage": {"files": [{"path": "/etc/motd", "mode": 420, "contents": {"source": "data:,a%20b"}}]}`,
			`"systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Service]\nExecStart=/bin/true"}]}`,
			`"comment": "a key that Ignition does not know"`,
		), version), ",\n") + "}"
	}
	variant, version, _ := strings.Cut(pick(t, "version", "fcos 1.5.0", "flatcar 1.0.0", "fcos 1.4.0", "flatcar 1.1.0", "fcos 1.3.0", "fcos 1.2.0", "fcos 1.1.0", "fcos 1.0.0"), " ")
	return fmt.Sprintf("%svariant: %s\nversion: %s\n", pick(t, "start", "", "---\n"), variant, version) + strings.Join(some(t, "sections",
		"passwd:\n  users:\n    - name: core\n      ssh_authorized_keys: [{{range .list}}key-{{.}}, {{end}}last]\n",
		"systemd:\n  units:\n    - name: u-{{.word}}.service\n      enabled: {{.flag}}\n      contents: |\n        [Service]\n        ExecStart=/bin/true\n",
		"storage:\n  directories: [{path: /var/lib/a, mode: 0750}]\n  links: [{path: /etc/b, target: /var/lib/a}]\n  files:\n"+
			// One that is worth compressing.
			"    - {path: /etc/long, contents: {inline: "+strings.Repeat("again ", 100)+"}}\n"+
			"    - path: /etc/motd\n      mode: 0644\n      contents:\n        inline: |\n"+drawText(t, "          "),
	), "")
}
