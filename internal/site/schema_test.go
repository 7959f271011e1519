package site_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// validator returns a function that looks at YAML as an editor does.
func validator(t *testing.T, schema []byte) func(text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	OK(t, err)
	compiler := jsonschema.NewCompiler()
	OK(t, compiler.AddResource("schema.json", document))
	compiled, err := compiler.Compile("schema.json")
	OK(t, err)
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

func schemaOf(t *testing.T, s site.Schema) []byte {
	t.Helper()
	text, err := s.JSON()
	OK(t, err)
	return text
}

func readText(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	OK(t, err)
	return string(text)
}

// withKeys returns a cluster file whose one machine has some more keys.
func withKeys(keys string) string {
	return Header + "controllers: [{name: a, mac: 52-54-00-00-00-01, domain: a.example.com, " + keys + "}]\n"
}

func TestSchemaAgreesWithCheck(t *testing.T) {
	cluster, network := validator(t, schemaOf(t, site.ClusterSchema)), validator(t, schemaOf(t, site.NetworkSchema))
	agree := func(file string, validate func(string) error, good bool, texts ...string) {
		for _, text := range texts {
			files := Files{"groups/lab.yaml": Lab, "groups/a.bu": Butane}
			files[file] = text
			problems := site.Load(Site(t, files)).Problems.Errors()
			if err := validate(text); (err == nil) != good || (len(problems) == 0) != good {
				t.Errorf("want good = %v of\n%s\ncheck: %v\nschema: %v", good, text, problems, err)
			}
		}
	}
	agree("groups/lab.yaml", cluster, true,
		Lab+"kernel_args: quiet\nworker_snippets: a.bu\nsnippets: {node2: a.bu}\nworker_node_labels: {node2: a=b}",
		Lab+"kernel_args: [quiet, 3, ~]\nworker_snippets: [a.bu]\nsnippets: {node2: [a.bu], node1: }",
		Lab+"cluster_name: 2024\nvars: {mtu: 9000, v: 1.10, on: true, none: , deep: {list: [1, a]}}",
		Lab+"ssh_authorized_key:\nos_stream: ''\nsnippets: []\nvars:\nbmc: {}\nkernel_args: {}\napprove: ~\nrejoin_on_boot:",
		Lab+"os_stream: Testing\napprove: false\nrejoin_on_boot: no\nnetworking: cilium",
		Lab+"approve: off\nrejoin_on_boot: 0\nloader: my.efi\nreturn_to_disk: sanboot 0x81",
		Header+"controllers: {name: 1, mac: 525400000001, domain: a}\nworkers:",
		Header+"controllers:\n- &a {name: a, mac: [52-54-00-00-00-01], domain: a, arch: arm64, vars: &v {x: 1}}\nworkers:\n-\n- {<<: [*a], name: b, mac: 52-54-00-00-00-02, domain: b, vars: {<<: *v}}",
		withKeys("arch: AMD64, diskless: yes, ip: , bmc: ipmi://admin@192.0.2.1"),
		withKeys("bmc: {address: redfish://192.0.2.1, boot_mode: legacy}")+"bmc: {username: 1000, boot_mode: UEFI}",
	)
	agree("groups/lab.yaml", cluster, false,
		"diskless: true", Lab+"install_dsik: sda", Lab+"os_stream: beta", Lab+"approve: true", Lab+"rejoin_on_boot: maybe",
		Lab+"pod_cidr: [10.0.0.0/8]", Lab+"vars: [a]", Lab+"snippets: [a.bu]", Lab+"worker_snippets: [{variant: fcos}]",
		Lab+"bmc: {address: ipmi://a@192.0.2.1}", Lab+"bmc: {password: x}", Lab+"<<: {os_straem: next}",
		Header+"controllers: [node1]", Header+"controllers: [{name: a, domain: a}]",
		withKeys("disk: sda"), withKeys("arch: riscv64"), withKeys("bmc: {username: a}"), withKeys("bmc: {address: ipmi://a@192.0.2.1, user: a}"),
	)
	agree("network.yaml", network, true, "", "subnets:", "subnets: {cidr: 192.0.2.0/24, dns: 192.0.2.1, ntp: [192.0.2.1], range: }")
	agree("network.yaml", network, false, "subnet: []", "subnets: [{gateway: 192.0.2.1}]", "subnets: [{cidr: 192.0.2.0/24, router: 192.0.2.1}]")
}

func TestInitWiresUpTheSchemas(t *testing.T) {
	dir := t.TempDir()
	_, _, err := site.Init(dir)
	OK(t, err)
	for _, file := range []string{"groups/mercury.yaml", "network.yaml"} {
		text := readText(t, filepath.Join(dir, file))
		line, _, _ := strings.Cut(text, "\n")
		validate := validator(t, []byte(readText(t, filepath.Join(dir, filepath.Dir(file), strings.TrimPrefix(line, "# yaml-language-server: $schema=")))))
		OK(t, validate(text))
		if validate(text+"misspelt: 1\n") == nil {
			t.Errorf("the schema of %s takes an unknown key", file)
		}
	}
}

func TestSchemaTakesTheExamples(t *testing.T) {
	cluster, network := validator(t, schemaOf(t, site.ClusterSchema)), validator(t, schemaOf(t, site.NetworkSchema))
	OK(t, cluster(readText(t, "../../groups/mercury.yaml")))

	pages, _ := filepath.Glob("../../docs/*.md")
	examples := 0
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readText(t, page), -1) {
			text, validate := block[1], cluster
			switch has := func(pattern string) bool { return regexp.MustCompile(`(?m)^` + pattern).MatchString(text) }; {
			case has(`subnets:`):
				validate = network
			case strings.HasPrefix(text, "  - name:"):
				text = Header + "workers:\n" + text
			case !has(`(controllers|workers|\w*snippets|bmc|loader|kernel_args|os_version):`):
				continue // Butane, or another program's
			case !has(`os_version:`):
				text += "os_version: 44.20260707.3.1\n"
			}
			examples++
			if err := validate(text); err != nil {
				t.Errorf("%s:\n%s\n%v", page, text, err)
			}
		}
	}

	scripts, _ := filepath.Glob("../cli/testdata/script/*.txtar")
	valid := 0
	for _, script := range scripts {
		archive, err := txtar.ParseFile(script)
		OK(t, err)
		files := Files{}
		for _, f := range archive.Files {
			files[f.Name] = string(f.Data)
		}
		problems := site.Load(Site(t, files)).Problems.Errors()
		for name, text := range files {
			if ours, _ := filepath.Match("groups/*.y*ml", name); ours && !strings.Contains(fmt.Sprint(problems), name) {
				valid++
				if err := cluster(text); err != nil {
					t.Errorf("%s in %s: %v", name, script, err)
				}
			}
		}
	}
	if examples < 7 || valid < 5 {
		t.Errorf("found only %d examples and %d cluster files", examples, valid)
	}
}

// A described is the part of a schema that names keys.
type described struct {
	Description             string
	Properties, Definitions map[string]described
	AnyOf                   []described
}

func TestReferencePageHasEveryKey(t *testing.T) {
	var cluster, network described
	OK(t, json.Unmarshal(schemaOf(t, site.ClusterSchema), &cluster))
	OK(t, json.Unmarshal(schemaOf(t, site.NetworkSchema), &network))
	machine := cluster.Definitions["machine"]
	maps.Copy(network.Properties, network.Definitions["subnet"].Properties)
	sections := map[string]described{"The cluster file": cluster, "Machines": machine, "BMCs": machine.Properties["bmc"].AnyOf[0], "network.yaml": network}

	const page = "docs/cluster-file.md"
	listed, heading, ofKeys := map[string][]string{}, "", false
	for line := range strings.Lines(readText(t, "../../"+page)) {
		switch cells := strings.Split(line, "|"); {
		case strings.HasPrefix(line, "##"):
			heading = strings.Trim(line, "#` \n")
		case !strings.HasPrefix(line, "|"):
			ofKeys = false
		case cells[1] == " Key ":
			ofKeys = true
		case ofKeys:
			for _, match := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cells[1], -1) {
				listed[heading] = append(listed[heading], match[1])
				if _, exists := sections[heading].Properties[match[1]]; !exists {
					t.Errorf("%s lists %s under %q, and there is no such key", page, match[1], heading)
				}
			}
		}
	}
	for heading, mapping := range sections {
		for name, key := range mapping.Properties {
			if !slices.Contains(listed[heading], name) {
				t.Errorf("%s has no row for %s under %q", page, name, heading)
			}
			if key.Description == "" || len(key.AnyOf) < 2 {
				t.Errorf("%s lacks its help or its shape", name)
			}
		}
	}
}
