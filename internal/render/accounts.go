package render

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/rackwake/rackwake/internal/problem"
)

// Fedora CoreOS keeps these accounts in /usr/lib. They can own a file, but useradd
// does not see them.
const (
	systemUsers = `adm avahi-autoipd bin ceph chrony clevis daemon dbus dnsmasq dockerroot etcd ftp games halt kube lp
		mail nfsnobody nobody operator polkitd rpc rpcuser shutdown sshd sssd sync systemd-coredump systemd-network
		systemd-oom systemd-resolve systemd-timesync tcpdump tss zincati`
	systemGroups = `audio avahi-autoipd bin cdrom ceph chrony clevis daemon dbus dialout dip disk dnsmasq dockerroot etcd
		floppy ftp games input kmem kube kvm lock lp mail man mem nfsnobody nobody polkitd render rpc rpcuser sgx
		ssh_keys sshd sssd sys systemd-coredump systemd-network systemd-oom systemd-resolve systemd-timesync tape
		tcpdump tss tty users utmp video zincati`
)

const (
	firstUserID = 1000
	unknownID   = -1
)

// accountName is what useradd and groupadd accept.
var accountName = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9_.-]{0,30}[A-Za-z0-9_.$-]?$`)

// accounts are the users, or the groups, that a machine has so far.
type accounts struct {
	kind   entryKind
	system []string
	// etc has those in /etc, with their ids.
	etc map[string]int
}

func (a accounts) inEtc(name string) bool {
	_, has := a.etc[name]
	return has
}

func (a accounts) withID(id int) string {
	for name, has := range a.etc {
		if has == id {
			return name
		}
	}
	return ""
}

// checkAccounts follows Ignition's order: groups, users, then files.
func (c *checker) checkAccounts() {
	users := accounts{userEntry, strings.Fields(systemUsers), map[string]int{"root": 0}}
	groups := accounts{groupEntry, strings.Fields(systemGroups), map[string]int{
		"root": 0, "adm": 4, "wheel": 10, "sudo": 16, "systemd-journal": 190, "docker": unknownID,
	}}
	for _, g := range c.merged.Passwd.Groups {
		if slices.Contains(groups.system, g.Name) {
			c.errorf(entry{groupEntry, g.Name}, "Fedora CoreOS keeps the group %s outside /etc/group, where Ignition cannot change it; remove it here", g.Name)
		}
		c.declare(groups, g.Name, g.Gid, g.ShouldExist)
		c.checkFields(entry{groupEntry, g.Name}, map[string]*string{"password_hash": g.PasswordHash})
	}

	// The OS's own config lists core, which makes it the first user to be added.
	core := types.PasswdUser{Name: "core"}
	others := slices.DeleteFunc(slices.Clone(c.merged.Passwd.Users), func(u types.PasswdUser) bool {
		if u.Name == core.Name {
			core = u
		}
		return u.Name == core.Name
	})
	for _, u := range append([]types.PasswdUser{core}, others...) {
		c.addUser(users, groups, u)
	}

	for _, n := range c.nodes() {
		c.checkOwner(n.Path, users, n.User.Name)
		c.checkOwner(n.Path, groups, n.Group.Name)
	}
}

func (c *checker) declare(a accounts, name string, id *int, shouldExist *bool) {
	about := entry{a.kind, name}
	if !accountName.MatchString(name) {
		c.errorf(about, "%s is not a %s name; use up to 32 letters, digits and _ . -", problem.Quote(name), a.kind)
	}
	switch {
	case util.IsFalse(shouldExist):
		delete(a.etc, name)
	case id != nil:
		if other := a.withID(*id); other != "" && other != name {
			c.errorf(about, "%s %s has the same id as %s, %d; give it another", a.kind, name, other, *id)
		}
		a.etc[name] = *id
	case !a.inEtc(name):
		a.etc[name] = unknownID
	}
}

func (c *checker) addUser(users, groups accounts, u types.PasswdUser) {
	about := entry{userEntry, u.Name}
	isNew := !users.inEtc(u.Name) && !slices.Contains(users.system, u.Name) && !util.IsFalse(u.ShouldExist)
	if isNew && u.UID == nil && !util.IsTrue(u.System) {
		u.UID = new(max(firstUserID, 1+slices.Max(slices.Collect(maps.Values(users.etc))))) // as useradd chooses
	}
	c.declare(users, u.Name, u.UID, u.ShouldExist)
	c.checkFields(about, map[string]*string{"password_hash": u.PasswordHash, "gecos": u.Gecos, "shell": u.Shell, "home_dir": u.HomeDir})
	if isNew && util.IsTrue(u.NoCreateHome) && len(u.SSHAuthorizedKeys) > 0 && u.HomeDir == nil {
		c.errorf(about, "user %s has SSH keys and no home to put them in; remove no_create_home", u.Name)
	}

	if util.NotEmpty(u.PrimaryGroup) {
		c.checkMember(about, groups, *u.PrimaryGroup)
	}
	for _, g := range u.Groups {
		c.checkMember(about, groups, string(g))
	}
	if !isNew || util.IsTrue(u.NoUserGroup) || util.NotEmpty(u.PrimaryGroup) {
		return
	}
	if groups.inEtc(u.Name) {
		c.errorf(entry{groupEntry, u.Name}, "useradd will not make the user %s while a group has that name; give the user `primary_group: %s`", u.Name, u.Name)
	} else if groups.etc[u.Name] = unknownID; u.UID != nil && groups.withID(*u.UID) == "" {
		groups.etc[u.Name] = *u.UID
	}
}

// checkFields checks what goes into a line of /etc/passwd or /etc/shadow.
func (c *checker) checkFields(about entry, fields map[string]*string) {
	for key, value := range fields {
		switch {
		case util.NilOrEmpty(value):
		case strings.ContainsAny(*value, ":\n"):
			c.errorf(about, "%s of %s holds a colon or a line break, which its file cannot; remove it", key, about.key)
		case (key == "shell" || key == "home_dir") && !path.IsAbs(*value):
			c.errorf(about, "%s of %s is not a whole path; start it with /", key, about.key)
		}
	}
}

func (c *checker) checkMember(user entry, groups accounts, group string) {
	id, err := strconv.Atoi(group)
	switch {
	case groups.inEtc(group), err == nil && groups.withID(id) != "":
	case slices.Contains(groups.system, group):
		c.errorf(user, "Fedora CoreOS keeps the group %s outside /etc/group, so Ignition cannot put %s in it; do that from a unit", group, user.key)
	default:
		c.errorf(user, "%s names the group %s, which the machine will not have; add it to passwd.groups", user.key, problem.Quote(group))
	}
}

func (c *checker) checkOwner(path string, a accounts, name *string) {
	if util.NotEmpty(name) && !a.inEtc(*name) && !slices.Contains(a.system, *name) {
		c.errorf(entry{nodeEntry, path}, "%s names the %s %s, which the machine will not have; add it to passwd.%ss, or give its id", path, a.kind, problem.Quote(*name), a.kind)
	}
}
