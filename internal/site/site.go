// Package site owns the user's files. It turns them into one immutable snapshot,
// indexed by MAC and by name, in which every config is already rendered.
package site

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/problem"
)

// Dirs are the folders that a site is kept in.
type Dirs struct {
	Data, State, Assets string
}

// A Snapshot is the site at one moment. Nothing in it changes.
type Snapshot struct {
	// Clusters are those in service, in the order of their files.
	Clusters []*Cluster
	// Machines are those of Clusters, then those that only a broken file lists.
	Machines []*Machine
	Subnets  []Subnet
	// Problems are those of the files as they are now.
	Problems problem.List
	// Unread is the error of a cluster file that has no good version, and so may list
	// machines that are not known. It is nil if there is no such file.
	Unread *problem.Problem

	byMAC            map[mac.Addr]*Machine
	byName, byDomain map[string]*Machine
	// stale has the error of each file whose last good version is in service.
	stale map[string]problem.Problem
}

// ByMAC returns the machine that has a NIC, or nil.
func (s *Snapshot) ByMAC(addr mac.Addr) *Machine {
	return s.byMAC[addr]
}

// ByName returns the machine that has exactly this name, or nil.
func (s *Snapshot) ByName(name string) *Machine {
	return s.byName[name]
}

// Lookup returns the machine that a person means by a name, a domain or any
// spelling of a MAC, or nil.
func (s *Snapshot) Lookup(word string) *Machine {
	name := lower(word)
	addr, _ := mac.Parse(name) // zero, which no machine has, if it is none
	return cmp.Or(s.byName[name], s.byMAC[addr], s.byDomain[name])
}

// Find is Lookup with an error that suggests a name.
func (s *Snapshot) Find(word string) (*Machine, error) {
	if m := s.Lookup(word); m != nil {
		return m, nil
	}
	mend := "add it to a cluster file in groups/"
	if s.Unread != nil {
		mend = "it may be in a file that cannot be read: " + s.Unread.String()
	}
	return nil, fmt.Errorf("no machine %s is listed; %s", problem.Quote(word), problem.Suggest(lower(word), maps.Keys(s.byName), mend))
}

// Cluster returns the cluster in service that has a name.
func (s *Snapshot) Cluster(word string) (*Cluster, error) {
	name, names := strings.ToLower(strings.TrimSpace(word)), map[string]bool{}
	for _, c := range s.Clusters {
		if names[c.Name] = true; c.Name == name {
			return c, nil
		}
	}
	return nil, fmt.Errorf("no cluster %s is in service; %s", problem.Quote(word),
		problem.Suggest(name, maps.Keys(names), "`rackwake check` shows whether its file is broken"))
}

// Stale returns the error in c's file, if c is that file's last good version.
func (s *Snapshot) Stale(c *Cluster) (problem.Problem, bool) {
	p, stale := s.stale[c.Place.File]
	return p, stale
}
