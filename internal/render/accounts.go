package render

import (
	"regexp"
	"strings"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/rackwake/rackwake/internal/problem"
)

// The accounts that Fedora CoreOS has. One that is missing here can be listed in
// a snippet, which does an existing account no harm.
const (
	systemUsers = `adm bin chrony clevis core daemon dbus dnsmasq etcd ftp games halt kube lp mail nobody operator
		polkitd root rpc rpcuser shutdown sshd sssd sync systemd-coredump systemd-network systemd-oom
		systemd-resolve systemd-timesync tss zincati`
	systemGroups = `adm audio bin cdrom chrony clevis core daemon dbus dialout disk dnsmasq docker etcd floppy ftp games
		input kmem kube kvm lock lp mail man mem nobody polkitd render root rpc rpcuser sgx ssh_keys sshd sssd
		sudo sys systemd-coredump systemd-journal systemd-network systemd-oom systemd-resolve systemd-timesync
		tape tss tty users utmp video wheel zincati`
)

// accountName is what useradd and groupadd accept.
var accountName = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9_.-]{0,30}[A-Za-z0-9_.$-]?$`)

// accounts are the users, or the groups, that a machine will have.
type accounts struct {
	kind   entryKind
	exists map[string]bool
	ids    map[int]string
}

func newAccounts(kind entryKind, system string) accounts {
	a := accounts{kind, map[string]bool{}, map[int]string{0: "root"}}
	for name := range strings.FieldsSeq(system) {
		a.exists[name] = true
	}
	return a
}

func (c *checker) declare(a accounts, name string, id *int, shouldExist *bool) {
	about := entry{a.kind, name}
	if !accountName.MatchString(name) {
		c.errorf(about, "%s is not a %s name; use up to 32 letters, digits and _ . -", problem.Quote(name), a.kind)
	}
	if a.exists[name] = !util.IsFalse(shouldExist); id == nil || !a.exists[name] {
		return
	}
	if other, taken := a.ids[*id]; taken && other != name {
		c.errorf(about, "%s %s has the same id as %s, %d; give it another", a.kind, name, other, *id)
	}
	a.ids[*id] = name
}

func (c *checker) require(about entry, a accounts, name *string) {
	if util.NotEmpty(name) && !a.exists[*name] {
		c.errorf(about, "%s names the %s %s, which the machine will not have; add it to passwd.%ss", about.key, a.kind, problem.Quote(*name), a.kind)
	}
}

// checkAccounts follows Ignition's order: groups, users, then files.
func (c *checker) checkAccounts() {
	users, groups := newAccounts(userEntry, systemUsers), newAccounts(groupEntry, systemGroups)
	for _, g := range c.merged.Passwd.Groups {
		c.declare(groups, g.Name, g.Gid, g.ShouldExist)
	}
	for _, u := range c.merged.Passwd.Users {
		about, isNew := entry{userEntry, u.Name}, !users.exists[u.Name]
		c.declare(users, u.Name, u.UID, u.ShouldExist)
		for _, g := range append([]*string{u.PrimaryGroup}, groupNames(u.Groups)...) {
			if g != nil && strings.Trim(*g, "0123456789") != "" { // useradd takes ids too
				c.require(about, groups, g)
			}
		}
		if !isNew || !users.exists[u.Name] || util.IsTrue(u.NoUserGroup) || util.NotEmpty(u.PrimaryGroup) {
			continue
		}
		if groups.exists[u.Name] {
			c.errorf(about, "useradd will not make user %s while a group has that name; add `primary_group: %s`", u.Name, u.Name)
		}
		groups.exists[u.Name] = true
	}
	for _, n := range c.nodes() {
		c.require(entry{nodeEntry, n.Path}, users, n.User.Name)
		c.require(entry{nodeEntry, n.Path}, groups, n.Group.Name)
	}
}

func groupNames[S ~string](groups []S) []*string {
	names := make([]*string, len(groups))
	for i, g := range groups {
		names[i] = new(string(g))
	}
	return names
}
