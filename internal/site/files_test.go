package site_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// outputs returns all that a site makes of its files.
func outputs(t *testing.T, files Files) string {
	t.Helper()
	s := site.Load(Site(t, files))
	if s.Problems.Failed() {
		t.Fatal(s.Problems.Errors())
	}
	var out strings.Builder
	for _, m := range s.Machines {
		fmt.Fprintln(&out, m.Name, m.MACs, m.IP, m.Cluster.TicketTTL, m.Cluster.Approve, string(m.Live("http://s", m.MACs[0]).AppendScript(nil)), string(m.Ignition()))
	}
	for _, n := range s.Subnets {
		fmt.Fprintln(&out, n.CIDR, n.Pool, n.Gateway, n.DNS)
	}
	return out.String()
}

func fileOf(t *testing.T, s *site.Snapshot, machine, path string) string {
	t.Helper()
	m, err := s.Find(machine)
	OK(t, err)
	if m.Broken != nil {
		t.Fatal(m.Broken)
	}
	text, err := render.FileIn(m.Ignition(), path)
	OK(t, err)
	return string(text)
}

func clean() Files {
	return Files{
		"groups/lab.yaml": Header + `ticket_ttl: 48h
approve: controllers
kernel_args: [quiet, "console=ttyS0,115200"]
controllers:
  - {name: "010", mac: "52:54:00:12:34:56", domain: node1.example.com, ip: 10.0.0.5}
workers:
  - {name: node2, mac: "00:11:22:33:44:55", domain: node2.example.com, arch: aarch64}
worker_snippets: [s/a.bu, s/b.ign]
snippets:
  "010": [s/a.bu]
worker_node_taints:
  node2: ["gpu=true:NoSchedule"]
`,
		"groups/s/a.bu":  Butane + "storage:\n  files:\n    - path: /etc/motd\n      contents:\n        inline: |\n          grüß\n          dich\n",
		"groups/s/b.ign": "{\n\t\"ignition\": {\"version\": \"3.4.0\"}\n}\n",
		"network.yaml":   "subnets:\n  - {cidr: 10.0.0.0/24, range: 10.0.0.10-10.0.0.20, gateway: 10.0.0.1, dns: [10.0.0.2, 10.0.0.3]}\n",
	}
}

func TestFilesAsSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			out, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
			OK(t, err)
			return out
		}
	}
	want := outputs(t, clean())
	for name, save := range map[string]func(string) string{
		"BOM":       func(s string) string { return "\ufeff" + s },
		"CRLF":      func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16 LE": utf16(unicode.LittleEndian),
		"UTF-16 BE": utf16(unicode.BigEndian),
	} {
		files := clean()
		for path, text := range files {
			files[path] = save(text)
		}
		Equal(t, name, outputs(t, files), want)
	}
}

func TestValuesAsTyped(t *testing.T) {
	files := clean()
	files["groups/lab.yaml"] = `---
Profile: " Plain"
os_version: '44.20260707.3.1 '
diskless: Yes
ticket_ttl: 2d
approve: Controllers
kernel_args: quiet  console=ttyS0,115200
ssh_authorized_key: []
controller_snippets:
install_disk: ""
controllers:
  name: 010
  mac: 52:54:00:12:34:56
  domain: Node1.Example.COM.
  ip: " 10.0.0.5"
workers:
  -
  - {<<: {arch: ARM64, name: other}, name: Node2, mac: 001122334455, domain: node2.example.com, kernel_args: ["", ~]}
worker_snippets: ['.\s\a.bu', " s/b.ign", ""]
snippets:
  010: s/a.bu
  NODE2:
worker_node_taints:
  node2: "gpu = true : noschedule"
---
`
	files["network.yaml"] = "subnets:\n  cidr: 10.0.0.1/24\n  range: 10.0.0.10 - 10.0.0.20\n  gateway: 10.0.0.1\n  dns: 10.0.0.2, 10.0.0.3\n  ntp:\n"
	for _, stray := range []string{".lab.yaml.swp", "lab.yaml~", "#lab.yaml#", ".#lab.yaml", "lab.yaml.bak", "old/lab.yaml", "README.md"} {
		files["groups/"+stray] = "not: [yaml"
	}
	Equal(t, "outputs", outputs(t, files), outputs(t, clean()))
}

func TestMistakes(t *testing.T) {
	worker := func(fields string) string { return Lab + "  - {" + fields + "}\n" }
	const node4 = "name: node4, mac: 52-54-00-00-00-04, domain: node4"
	for _, c := range []struct{ file, want string }{
		{Lab + "diskless: true\n", `9: "diskless" is given twice \(first at line 3\)`},
		{Lab + "\tvars: {}\n", `9: this line is indented with a tab`},
		{"```yaml\n" + Lab, `1: this is a Markdown code fence`},
		{strings.Replace(Lab, "profile: ", "profile:\u00a0", 1), `1: this line has a no-break space`},
		{Lab + "# caf\xe9\n", `9: .*save the file as UTF-8`},
		{Lab + "ticket_ttl: 24\n", `9: ticket_ttl "24": give a time with its unit`},
		{Lab + "vars: {\"a\\nb\": c}\n", `9: the key .* holds a line break`},
		{Lab + "approve: yes\n", `9: .*none controllers all`},
		{Lab + "install_disk: sda\n", `9: install_disk and .diskless: true. rule each other out`},
		{worker(node4 + ", install_disk: sda, diskless: true"), `9: .*rule each other out`},
		{worker(node4 + ", install_disk: sda, kernel_args: -s"), `9: coreos-installer would take`},
		{worker(node4 + ", diskless: false"), `9: install_disk is missing`},
		{worker(node4 + ", install_disk: /dev/sda1"), `9: .*that is a partition`},
		{worker(node4 + ", install_disk: nvme0n1p2"), `9: .*that is a partition`},
		{worker(node4 + ", install_disk: /dev/disk/by-id/ata-X-part1"), `9: .*that is a partition`},
		{worker(node4 + ", install_disk: SDA"), `9: .*not a disk`},
		{worker(node4 + ", install_disk: /dev/../etc/passwd"), `9: .*not a disk`},
		{worker(node4 + ", install_disk: \"sda';reboot\""), `9: .*not a disk`},
		{worker(node4 + ", install_disk: /dev/sd*"), `9: .*not a disk`},
		{Lab + "worker_snippets:\n  - |\n    variant: fcos\n    version: 1.5.0\n    storage: {files: [{path: /etc/coreos/installer.d/a.yaml}]}\n", `13: .*an install that no guard watches`},
		{Lab + "pod_cidr: 10.0.0.0/8\n", `1: pod_cidr .* overlaps`},
		{Lab + "kubernetes_version: 1.30\n", `9: kubernetes_version "1.30": give a whole version`},
		{Lab + "k8s_domain_name: a$(reboot)\n", `9: .*not a host name`},
		{Lab + "cluster_name: a'b\n", `9: .*use up to 63 letters`},
		{Lab + "ssh_authorized_key: -----BEGIN OPENSSH PRIVATE KEY-----\n", `9: this is a private key`},
		{Lab + "kernel_args: [console=ttyS0,115200n8]\n", `9: YAML splits console=ttyS0,115200n8`},
		{Lab + "kernel_args: a || shell\n", `9: .*iPXE would end the command`},
		{Lab + "kernel_args: \"a\\nshell\"\n", `9: .*line break`},
		{Lab + "kernel_args: a=${b}\n", `9: .*iPXE would act`},
		{Lab + "kernel_args: a=\"b\n", `9: .*close the quote`},
		{Lab + "kernel_args: quiet coreos.inst.install_dev=/dev/sda\n", `9: .*only Rackwake sets`},
		{Lab + "kernel_args: '\"Ignition.config.url=x\"'\n", `9: .*only Rackwake sets`},
		{Lab + "worker_node_labels: {node1: [a=b]}\n", `9: .*node1 is a controller`},
		{Lab + "worker_node_labels: {node2: [\"a=b'c\"]}\n", `9: .*not a label`},
		{Lab + "worker_node_taints: {node2: [a=b]}\n", `9: .*not a taint`},
		{Lab + "snippets: [a.bu]\n", `9: snippets.* must be a mapping`},
		{Lab + "worker_snippets: [a.bu]\n", `9: groups/a.bu does not exist`},
		{Lab + "worker_snippets: [../../a.bu]\n", `9: .*not inside the site`},
		{Lab + "worker_snippets: [/etc/passwd]\n", `9: .*not inside the site`},
		{Lab + "worker_snippets:\n  - |\n    variant: fcos\n    version: 1.5.0\n    storge: {}\n", `13: unknown key "storge"`},
		{worker("name: node4, domain: node4"), `9: this machine has no mac`},
		{worker("name: node4, mac: [''], domain: node4"), `9: this machine has no mac`},
		{worker("name: node4, mac: 52-54-00, domain: node4"), `9: .*not a MAC address`},
		{worker("name: node4, mac: 52-54-00-00-00-04, domain: NODE2.example.com"), `9: node4 has the same domain as node2 \(line 7\)`},
		{worker(node4 + ", ip: 10.0.0.5/24"), `9: .*without leading zeros or a /prefix`},
		{worker(node4 + ", ip:10.0.0.5"), `9: .*put a space after`},
		{worker(node4 + ", kernel_args: " + strings.Repeat("a", 1500)), `9: .*limit of 1400 bytes`},
		{strings.Replace(Lab, "plain", "plian", 1), `1: .*did you mean plain`},
		{strings.Replace(Lab, "44.20260707.3.1", "stable", 1), `2: .*not a Fedora CoreOS release`},
		{strings.Replace(Lab, "44.20260707.3.1", "36.20220906.3.2", 1), `2: this release cannot read Ignition spec 3.4.0`},
		{strings.Replace(Lab, "diskless: true", "", 1), "5: install_disk is missing.*`diskless: true`"},
		{strings.Replace(Lab, "workers:", "", 1), `7: there are several controllers; add k8s_domain_name`},
		{Header + "workers:\n" + strings.Repeat("- a\n", 100_001), `4: more machines than the limit of 100000`},
	} {
		errs := site.Load(Site(t, Files{"groups/lab.yaml": c.file})).Problems.Errors()
		if len(errs) != 1 || !regexp.MustCompile("^groups/lab.yaml:"+c.want).MatchString(errs[0].String()) {
			t.Errorf("got %q, want one error like %s", errs, c.want)
		}
	}
}

func TestNetworkMistakes(t *testing.T) {
	for subnet, want := range map[string]string{
		"{range: 10.0.0.1-10.0.0.9}":                       "2: this subnet has no cidr",
		"{cidr: 10.0.0.0/24, range: 10.0.0.9-20}":          "2: range \"10.0.0.9-20\": write the first and the last address in full",
		"{cidr: 10.0.0.0/24, range: 10.0.0.9-10.0.1.9}":    "2: the range is not inside",
		"{cidr: 10.0.0.0/24, gateway: 10.0.1.1}":           "2: the gateway is not a host",
		"{cidr: 10.0.0.0/24, gatway: 10.0.0.1}":            "2: unknown key \"gatway\"; did you mean gateway?",
		"{cidr: 10.0.0.0/24}\n  - {cidr: 10.0.0.128/25}\n": "3: 10.0.0.128/25 overlaps 10.0.0.0/24 (line 2)",
	} {
		s := site.Load(Site(t, Files{"groups/lab.yaml": Lab, "network.yaml": "subnets:\n  - " + subnet}))
		Contains(t, fmt.Sprint(s.Problems.Errors()), "network.yaml:"+want)
	}
}

func TestSnippetsReadOnlyTheSite(t *testing.T) {
	outside := Site(t, Files{"secret": "secret"})
	for local, want := range map[string]string{
		"files: [{path: /etc/a, contents: {local: ../state/keys.json}}]": "it is in the state directory",
		"files: [{path: /etc/a, contents: {local: to-state}}]":           "it is in the state directory",
		"trees: [{local: ../state, path: /etc/a}]":                       "it is in the state directory",
		"files: [{path: /etc/a, contents: {local: to-outside}}]":         "it is a link that leaves the site",
		"files: [{path: /etc/a, contents: {local: pipe}}]":               "it is not a regular file",
		"files: [{path: /etc/a, contents: {local: huge}}]":               "larger than the limit of 32 MiB",
	} {
		dirs := Site(t, Files{
			"groups/lab.yaml": Lab + "worker_snippets: [a.bu]\n", "groups/a.bu": Butane + "storage:\n  " + local,
			"state/keys.json": "secret", "groups/huge": "",
		})
		in := func(name string) string { return filepath.Join(dirs.Data, "groups", name) }
		OK(t, os.Symlink("../state/keys.json", in("to-state")))
		OK(t, os.Symlink(filepath.Join(outside.Data, "secret"), in("to-outside")))
		OK(t, syscall.Mkfifo(in("pipe"), 0o600))
		OK(t, os.Truncate(in("huge"), 1<<40))
		Contains(t, fmt.Sprint(site.Load(dirs).Problems.Errors()), "groups/a.bu:4: ", want)
	}
}

func TestTemplates(t *testing.T) {
	load := func(body string) *site.Snapshot {
		return site.Load(Site(t, Files{
			"groups/lab.yaml": strings.Replace(Lab, "name: node3,", "name: node3, vars: {rack: 05},", 1) +
				"worker_snippets: [a.bu.tmpl]\nvars: {rack: 1.10, debug: false, odd: \"it's $(x): #\", pem: \"a\\nb\\n\"}\n",
			"groups/a.bu.tmpl": Butane + "storage:\n  files:\n    - path: /etc/a\n      contents:\n        inline: " + body + "\n",
		}))
	}
	s := load("{{.name}} {{.role}} {{.vars.rack}}{{if .vars.debug}} debug{{end}}")
	Equal(t, "node2", fileOf(t, s, "node2", "/etc/a"), "node2 worker 1.10")
	Equal(t, "node3", fileOf(t, s, "node3", "/etc/a"), "node3 worker 05")
	for body, want := range map[string]string{
		"{{quote .vars.odd}}":                     "it's $(x): #",
		"{{quote .vars.pem}}":                     "a\nb\n",
		"|\n{{indent 10 .vars.pem}}":              "a\nb\n",
		"|\n          echo {{.vars.odd | shell}}": `echo 'it'\''s $(x): #'` + "\n",
	} {
		Equal(t, body, fileOf(t, load(body), "node2", "/etc/a"), want)
	}
	for body, want := range map[string]string{
		"{{.vars.rak}}":             `no entry for key "rak"`,
		"{{if}}":                    "missing value for if",
		"{{.vars.pem}}":             "holds a line break",
		`{{printf "%q" .vars.pem}}`: "holds a line break",
		"{{shell .vars.pem}}":       "holds a line break",
	} {
		Contains(t, fmt.Sprint(load(body).Problems.Errors()), "groups/a.bu.tmpl:7: ", want)
	}
}

func TestOwnProfile(t *testing.T) {
	act := Butane + "storage:\n  files: [{path: /usr/local/bin/rackwake-act, contents: {inline: mine}}]\n"
	s := site.Load(Site(t, Files{"groups/lab.yaml": Lab, "profiles/plain/common.bu": act, "profiles/plain/worker.bu.tmpl": Motd("'{{.name}}'")}))
	Equal(t, "the site's profile", fileOf(t, s, "node1", "/usr/local/bin/rackwake-act"), "mine")
	Equal(t, "the role's part", fileOf(t, s, "node2", "/etc/motd"), "node2")
	Contains(t, fileOf(t, s, "node1", "/etc/systemd/system/rackwake-join.service"), "ExecStart=")

	s = site.Load(Site(t, Files{"groups/lab.yaml": Lab, "profiles/plain/worker.bu": act}))
	Contains(t, fmt.Sprint(s.Problems.Errors()), "groups/lab.yaml:1: profile plain writes no /usr/local/bin/rackwake-act")
}

func TestZincati(t *testing.T) {
	s := site.Load(Site(t, Files{
		"groups/lab.yaml": Lab + "snippets: {node3: [on.bu]}\n",
		"groups/on.bu":    Butane + "systemd: {units: [{name: zincati.service, enabled: true}]}\n",
	}))
	Contains(t, fileOf(t, s, "node2", "/etc/zincati/config.d/11-rackwake-updates-off.toml"), "enabled = false")
	if config := s.ByName("node3").Ignition(); strings.Contains(string(config), "/etc/zincati") {
		t.Errorf("updates are still off: %s", config)
	}
}
