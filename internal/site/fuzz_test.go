package site_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_6"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// outside is in a file beside the site, and in one in its state directory.
const outside = "kept-out-of-configs"

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// loadAny loads a site, and checks what must hold whatever its files say.
func loadAny(t *testing.T, files Files) *site.Snapshot {
	t.Helper()
	dirs := Site(t, files)
	Write(t, dirs, Files{"../outside": Motd(outside), "state/keys.json": Motd(outside)})
	s := site.Load(dirs)
	Placed(t, s.Problems, files)
	for _, m := range s.Machines {
		if m.Broken != nil {
			Equal(t, "a broken machine's site fails", s.Problems.Failed(), true)
			continue
		}
		if !plainName.MatchString(m.Name) || !plainName.MatchString(m.Domain) || strings.Contains(m.Release().Path(), "/../") {
			t.Errorf("%q, %q or %q is not fit for a script", m.Name, m.Domain, m.Release().Path())
		}
		Equal(t, "the machine of its name", s.ByName(m.Name), m)
		for _, nic := range m.MACs {
			Equal(t, "the machine of its MAC", s.ByMAC(nic), m)
		}
		for _, arg := range m.KernelArgs {
			if _, err := ipxe.ParseWord(string(arg)); err != nil || strings.HasPrefix(string(arg), "coreos.inst.") || strings.HasPrefix(string(arg), "ignition.") {
				t.Errorf("the kernel gets %q", arg)
			}
		}
		config := m.Ignition()
		if _, report, err := v3_6.ParseCompatibleVersion(config); err != nil {
			t.Errorf("Ignition refuses the config of %s: %v %s", m.Name, err, report)
		}
		if strings.Contains(string(config), outside) && !strings.Contains(fmt.Sprint(files), outside) {
			t.Errorf("the config of %s holds a file from outside the site", m.Name)
		}
	}
	return s
}

func FuzzClusterFile(f *testing.F) {
	for _, seed := range []string{
		Lab, OnDisks(Lab) + "kernel_args: [console=ttyS0, 'a=\"b c\"']\nreturn_to_disk: sanboot 0x81\nloader: shim\nticket_ttl: 2h\napprove: all\n",
		Header + "k8s_domain_name: api\nworkers:\n- &w {name: a, mac: [525400000001, 52-54-0-0-0-2], domain: a.b, ip: 10.0.0.1, arch: aarch64, vars: {a: [1]}}\n- {<<: *w, name: b}\n",
		Lab + "worker_node_labels: {node2: [a=b]}\nworker_node_taints: {node3: ['a=b:NoSchedule']}\nbmc: {username: a, password_env: P}\n",
		Lab + "snippets: {node2: [../../outside], node3: [../state/keys.json]}\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { loadAny(t, Files{"groups/lab.yaml": text}) })
}

const hclLab = `profile = "plain"
os_version = "44.20260707.3.1"
diskless = true
controllers = [{ name = "node1", mac = "52:54:00:00:00:01", domain = "node1.example.com" }]
`

func inModule(arguments string) string {
	return "module \"lab\" {\nsource = \"git::https://github.com/poseidon/typhoon//bare-metal/fedora-coreos/kubernetes\"\n" + arguments + "}\n"
}

func FuzzTerraformFile(f *testing.F) {
	f.Add(hclLab, true)
	f.Add(hclLab+`snippets = { node1 = [file("../../outside")] }`, true)
	f.Add(inModule(hclLab+"workers = [for i in range(local.n) : { name = \"w${i}\", mac = format(\"5254000001%02x\", i), domain = \"w${i}.${var.zone}\" }]\n")+
		"locals { n = 2 }\nvariable \"zone\" {\ntype = string\ndefault = \"org\"\n}\n", false)
	f.Add(inModule(hclLab+"count = 1\nsnippets = { node1 = [<<-E\n"+Motd("a")+"E\n] }\n"), false)
	f.Fuzz(func(t *testing.T, text string, variables bool) {
		name := "groups/lab.tf"
		if variables {
			name += "vars"
		}
		loadAny(t, Files{name: text})
	})
}

func FuzzSnippet(f *testing.F) {
	names := []string{"s.bu", "s.ign", "s.bu.tmpl"}
	local := func(path string) string {
		return Butane + "storage: {files: [{path: /etc/a, contents: {local: " + path + "}}]}"
	}
	for _, seed := range []string{
		Motd("a"), local("tree/a"), local("../../outside"), local("../state/keys.json"), Butane + "storage: {trees: [{local: tree, path: /etc/t}]}",
		Butane + "systemd: {units: [{name: a.service, enabled: true, contents: \"[Install]\\nWantedBy=b.target\", dropins: [{name: a.conf}]}]}\npasswd: {users: [{name: a, groups: [wheel]}]}",
	} {
		f.Add(seed, uint8(0))
	}
	f.Add(`{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": "data:,a"}}], "links": [{"path": "/etc/b", "target": "a"}]}}`, uint8(1))
	f.Add(Motd(`{{range 2}}{{$.name | printf "%s-"}}{{end}}`), uint8(2))
	f.Fuzz(func(t *testing.T, text string, kind uint8) {
		name := names[int(kind)%len(names)]
		files := Files{"groups/lab.yaml": Lab + "snippets: {node2: [" + name + "]}\n", "groups/" + name: text, "groups/tree/a": "a"}
		if strings.HasSuffix(name, ".tmpl") {
			files["groups/"+name] += strings.Repeat("\n", 1000) // a fault's line is that of the result
		}
		loadAny(t, files)
	})
}

func FuzzNetwork(f *testing.F) {
	f.Add("subnets:\n- {cidr: 10.0.0.0/24, range: 10.0.0.9-10.0.0.99, gateway: 10.0.0.1, dns: [10.0.0.2], ntp: '10.0.0.3, 10.0.0.4'}\n- cidr: 10.0.1.0/31\n")
	f.Add("subnets: [{cidr: 10.0.0.0/8}, {cidr: 10.1.0.0/16, range: 10.1.0.9-10.0.0.1}]")
	f.Add("subnets: {cidr: '::ffff:10.0.0.0/120', gateway: '::ffff:10.0.0.1'}")
	f.Fuzz(func(t *testing.T, text string) {
		s := loadAny(t, Files{"network.yaml": text})
		for i, subnet := range s.Subnets {
			pool := subnet.Pool
			fits := subnet.CIDR.Addr().Is4() && (!subnet.Gateway.IsValid() || subnet.Host(subnet.Gateway)) &&
				(!pool.First.IsValid() || subnet.CIDR.Contains(pool.First) && subnet.CIDR.Contains(pool.Last) && pool.Contains(pool.Last))
			for _, server := range append(subnet.DNS, subnet.NTP...) {
				fits = fits && server.Is4()
			}
			for _, other := range s.Subnets[:i] {
				fits = fits && !other.CIDR.Overlaps(subnet.CIDR)
			}
			if !fits {
				t.Errorf("DHCP cannot serve %+v of %+v", subnet, s.Subnets)
			}
		}
	})
}

// FuzzBMCAddress expects an address, as it is shown, to read as the same address.
func FuzzBMCAddress(f *testing.F) {
	for _, seed := range []string{"redfish://a@BMC.example.com:443/redfish/v1/", "redfish://192.0.2.5:8443/redfish/v1/Systems/S.1/", "ipmi://[2001:DB8::5]:623", "ipmi://[::443]:1", "redfish://h/redfish/v1/Systems/%2e%2e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := func(address string) *site.BMC {
			s := site.Load(Site(t, Files{"groups/lab.yaml": withBMCs(strconv.Quote(address)) + "bmc: {username: root}\n"}))
			if s.Problems.Failed() {
				return nil
			}
			return s.ByName("node1").BMC
		}
		if b := read(text); b != nil {
			if again := read(b.String()); again == nil || again.BMCAddress != b.BMCAddress || strings.HasSuffix(b.System, "/..") {
				t.Errorf("%q is %+v, which reads as %+v", text, b, again)
			}
		}
	})
}

// FuzzPasswordIsNotShown writes a password where people do, without the quotes that its
// other characters would need.
func FuzzPasswordIsNotShown(f *testing.F) {
	const core = "hunter2"
	hcl := func(bmc string) string { return strings.Replace(hclLab, ` }]`, `, bmc = `+bmc+` }]`, 1) }
	places := []struct{ file, text string }{
		{"lab.yaml", withBMCs("redfish://a:%s@h")},
		{"lab.yaml", withBMCs("{address: ipmi://a:%s@h:623}")},
		{"lab.yaml", withBMCs("{address: ipmi://a@h, password: %s}")},
		{"lab.yaml", Lab + "bmc:\n  password: %s\n"},
		{"lab.tfvars", hcl(`"redfish://a:%s@h"`)},
		{"lab.tfvars", hcl(`{ address = "ipmi://a@h", password = %s }`)},
		{"lab.tf", inModule(hclLab+"bmc = { password = local.password }\n") + "locals { password = %s }"},
		{"lab.tf", inModule(hclLab+"bmc = { password = var.password }\n") + "variable \"password\" { default = %s }"},
	}
	for i := range places {
		for _, around := range [][2]string{{"", ""}, {"x,", ",y"}, {"x,", ":y"}, {"a.", "()"}, {"*", ""}} {
			f.Add(uint8(i), around[0], around[1])
		}
	}
	oneWord := regexp.MustCompile(`^[!#-&(-~]*$`)
	f.Fuzz(func(t *testing.T, place uint8, before, after string) {
		if !oneWord.MatchString(before + after) {
			t.Skip("a space or a quote ends the password")
		}
		p := places[int(place)%len(places)]
		s := site.Load(Site(t, Files{"groups/" + p.file: fmt.Sprintf(p.text, before+core+after)}))
		if shown := fmt.Sprint(s.Problems.Errors()); strings.Contains(shown, core) {
			t.Errorf("the password is shown: %s", shown)
		}
	})
}
