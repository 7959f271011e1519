package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// A machine takes a lease, and then has a name in DNS and in what is exported.
func TestServeDNS(t *testing.T) {
	if !InNamespace(t, "52:54:00:00:00:02") {
		return
	}
	needs(t, "busybox", "dnsmasq", "setpriv")
	o := newOperator(t, Files{
		"groups/lab.yaml": Lab + "k8s_domain_name: api.example.com\n", "hook": "#!/bin/sh\necho \"dns=$dns\"\n",
		"network.yaml": "subnets: {cidr: 10.77.0.0/24, range: 10.77.0.100-10.77.0.110}",
	})
	for flags, want := range map[string]string{
		"--dns": "needs --interface", "--dns-except api.example.com": "need --dns",
		"--interface server --dns --dns-upstream 10.77.0.1":   "itself",
		"--interface server --dns --dns-upstream a.test":      "not a server's address",
		"--interface server --dns --dns-except https://a.b:1": "not a host name",
	} {
		Contains(t, o.run(2, "serve "+flags), want)
	}
	run := func(line string) *process {
		words := strings.Fields(line)
		return start(t, exec.CommandContext(t.Context(), words[0], words[1:]...))
	}
	const dnsmasq = "dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --address=/#/192.0.2.1 --listen-address="
	const flags = "--interface server --dhcp server --dns --dns-upstream 127.0.0.1 --dns-except API.example.com."
	run(dnsmasq + "127.0.0.1").says("started")
	s := o.serve(flags)

	hook := filepath.Join(o.dirs.Data, "hook")
	OK(t, os.Chmod(hook, 0o755))
	Contains(t, run("busybox udhcpc -i client -f -q -n -t 20 -T 1 -s "+hook).ends(0), "lease of 10.77.0.100 obtained", "dns=10.77.0.1\n")
	for name, want := range map[string]string{"node2.example.com": "10.77.0.100", "api.example.com": "192.0.2.1", "a.test": "192.0.2.1"} {
		Contains(t, run("busybox nslookup -type=a "+name+" 10.77.0.1").ends(0), "Address: "+want)
	}
	Contains(t, o.run(0, "export hosts"), "10.77.0.100\tnode2.example.com node2\n", "left out, for lack of an address: node1, node3; each gets one")
	s.stop()

	run(dnsmasq + "10.77.0.1").says("started")
	Contains(t, o.run(1, "serve "+flags), "port 53 on 10.77.0.1: address already in use")
	powerless := o.command("")
	Contains(t, run("setpriv --bounding-set=-all --inh-caps=-all "+powerless.Path+" --data-path "+o.dirs.Data+" serve "+flags).ends(1), "port 53 on 10.77.0.1 needs privileges")
}
