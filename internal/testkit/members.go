package testkit

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

// EtcdMembers are the addresses of an etcd cluster's members, on a network of the test's own.
type EtcdMembers []string

// URL returns a member's client URL.
func (m EtcdMembers) URL(i int) string { return "http://" + net.JoinHostPort(m[i], "2379") }

func (m EtcdMembers) peerURL(i int) string { return "http://" + net.JoinHostPort(m[i], "2380") }

// Flag returns the --etcd that names them all.
func (m EtcdMembers) Flag() string {
	var urls []string
	for i := range m {
		urls = append(urls, m.URL(i))
	}
	return "--etcd=" + strings.Join(urls, ",")
}

// Command returns the words that start a member, or start it again. Its timeouts are etcd's defaults.
func (m EtcdMembers) Command(t testing.TB, i int, data string) []string {
	t.Helper()
	var peers []string
	for i, name := range m {
		peers = append(peers, fmt.Sprint(name, "=", m.peerURL(i)))
	}
	return []string{
		EtcdCommand(t), "--name", m[i], "--data-dir", data, "--initial-cluster", strings.Join(peers, ","),
		"--listen-client-urls", m.URL(i), "--advertise-client-urls", m.URL(i),
		"--listen-peer-urls", m.peerURL(i), "--initial-advertise-peer-urls", m.peerURL(i),
		"--unsafe-no-fsync", // only a power cut would show
	}
}
