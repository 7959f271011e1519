package export_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/export"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func load(t *testing.T, files Files) (*site.Snapshot, site.Dirs) {
	t.Helper()
	dirs := Site(t, files)
	s := site.Load(dirs)
	if errs := s.Problems.Errors(); len(errs) > 0 {
		t.Fatal(errs)
	}
	return s, dirs
}

// awkward has names that other programs take for something else.
func awkward(t *testing.T) export.Inventory {
	t.Helper()
	workers := Header + "k8s_domain_name: api.example.com\nworkers:\n"
	s, _ := load(t, Files{
		"groups/east-1.yaml": Header + `controllers:
  - {name: node1, mac: "52:54:00:00:00:01", domain: node1.example.com, ip: 10.77.0.11}
workers:
  - {name: "no", mac: "52:54:00:00:00:02", domain: no.example.com}
  - {name: "010", mac: "52:54:00:00:00:03", domain: ten.example.com}
  - {name: workers, mac: "52:54:00:00:00:04", domain: node1, ip: 10.77.0.14}
`,
		"groups/east_1.yaml": workers + `  - {name: all, mac: "52:54:00:00:00:05", domain: all.example.com}`,
		"groups/2.0.yaml":    workers + `  - {name: solo, mac: "52:54:00:00:00:06", domain: solo, ip: 10.77.0.16}`,
	})
	return export.Inventory{Snapshot: s, Learned: map[string]netip.Addr{"no": netip.MustParseAddr("10.77.0.12")}}
}

// read has a real program read a result, as the argument FILE, without a complaint.
func read(t *testing.T, r *export.Result, file, program, args string) string {
	t.Helper()
	_, err := exec.LookPath(program)
	Require(t, err)
	dir := Site(t, Files{file: r.String()}).Data
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(strings.Replace(args, "FILE", filepath.Join(dir, file), 1))...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, []string{"HOME=" + dir, "LC_ALL=C.UTF-8", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, &stderr, r)
	}
	return string(out)
}

func TestHosts(t *testing.T) {
	_, lines, _ := strings.Cut(awkward(t).Hosts().String(), "\n")
	Equal(t, "lines", lines, "10.77.0.16\tsolo\n10.77.0.11\tnode1.example.com\n10.77.0.12\tno.example.com no\n10.77.0.14\tnode1 workers\n")
}

func TestSSH(t *testing.T) {
	config := awkward(t).SSH()
	for host, want := range map[string]string{
		"node1": "10.77.0.11", "node1.example.com": "10.77.0.11", "no": "10.77.0.12", "010": "ten.example.com", "workers": "10.77.0.14",
	} {
		Contains(t, read(t, config, "config", "ssh", "-T -G -F FILE "+host), "\nhostname "+want+"\n", "\nuser core\n", "\nhostkeyalias ")
	}
	Equal(t, "another host's user is core", strings.Contains(read(t, config, "config", "ssh", "-T -G -F FILE example.net"), "\nuser core\n"), false)
}

func TestAnsible(t *testing.T) {
	t.Parallel()
	result := awkward(t).Ansible()
	var groups map[string]struct {
		Hosts, Children []string
		HostVars        map[string]map[string]string
	}
	OK(t, json.Unmarshal([]byte(read(t, result, "inventory.yaml", "ansible-inventory", "-i FILE --list")), &groups))
	var hostsOf func(string) []string
	hostsOf = func(group string) []string {
		hosts := slices.Clone(groups[group].Hosts)
		for _, child := range groups[group].Children {
			hosts = append(hosts, hostsOf(child)...)
		}
		slices.Sort(hosts)
		return hosts
	}
	for group, want := range map[string]string{
		"controllers": "node1", "workers_": "010 all_ no solo workers", "_2_0": "solo",
		"east_1": "all_", "east_1_": "010 no node1 workers", "east_1__workers": "010 no workers",
	} {
		Equal(t, group, strings.Join(hostsOf(group), " "), want)
	}
	vars := groups["_meta"].HostVars
	Equal(t, "variables", fmt.Sprint(vars["no"]),
		"map[ansible_host:10.77.0.12 ansible_user:core rackwake_cluster:east-1 rackwake_domain:no.example.com rackwake_mac:52:54:00:00:00:02 rackwake_role:worker]")
	Equal(t, "with no address", vars["010"]["ansible_host"], "ten.example.com")
	Equal(t, "a name like a number", vars["solo"]["rackwake_cluster"], "2.0")
	Contains(t, strings.Join(result.Notes, "\n"), "called all_", "called workers_", "called east_1_")
}
