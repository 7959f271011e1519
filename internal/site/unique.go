package site

import (
	"cmp"
	"iter"

	"github.com/rackwake/rackwake/internal/problem"
)

// A uniqueKind is what messages call a unique value.
type uniqueKind string

const (
	uniqueCluster uniqueKind = "cluster_name"
	uniqueName    uniqueKind = "name"
	uniqueDomain  uniqueKind = "domain"
	uniqueMAC     uniqueKind = "MAC"
	uniqueIP      uniqueKind = "ip"
	uniqueBMC     uniqueKind = "bmc"
)

// A unique is a value that only one machine, or one cluster, of a site may have.
type unique struct {
	kind  uniqueKind
	value string
}

// A uniqueAt is a unique value at a line of a cluster file.
type uniqueAt struct {
	unique
	line int
}

type holder struct {
	name string
	at   problem.Place
}

// An index has the holder of each unique value.
type index map[unique]holder

// uniques yields every unique value of a file's clusters with its holder.
func uniques(clusters []*Cluster) iter.Seq2[unique, holder] {
	return func(yield func(unique, holder) bool) {
		for _, c := range clusters {
			if c.Name != "" && !yield(unique{uniqueCluster, c.Name}, holder{"the cluster " + c.Name, c.Place}) {
				return
			}
			for _, m := range c.Machines {
				for _, u := range m.uniques {
					if !yield(u.unique, holder{cmp.Or(m.Name, "a machine"), problem.Place{File: m.Place.File, Line: u.line}}) {
						return
					}
				}
			}
		}
	}
}

// clashes returns an error for each value of a file that another file holds.
func (x index) clashes(clusters []*Cluster) problem.List {
	var problems problem.List
	for value, h := range uniques(clusters) {
		if first, taken := x[value]; taken && first.at.File != h.at.File {
			problems = append(problems, clash(value, first, h))
		}
	}
	return problems
}

// add enters a file's values, and returns an error for each that was there already.
func (x index) add(clusters []*Cluster) problem.List {
	var problems problem.List
	for value, h := range uniques(clusters) {
		first, taken := x[value]
		if !taken {
			x[value] = h
			continue
		}
		if first.at.File == h.at.File && first.at.Line > h.at.Line { // workers may stand above controllers
			first, h = h, first
		}
		problems = append(problems, clash(value, first, h))
	}
	return problems
}

func (x index) remove(clusters []*Cluster) {
	for value, h := range uniques(clusters) {
		if x[value].at.File == h.at.File {
			delete(x, value)
		}
	}
}

func clash(value unique, first, second holder) problem.Problem {
	where := " (" + first.at.From(second.at) + ")"
	message := second.name + " has the same " + string(value.kind) + " as " + first.name + where + ", " + value.value + "; change one of them"
	if value.kind == uniqueName || value.kind == uniqueCluster {
		message = "the " + string(value.kind) + " " + value.value + " is already taken" + where + "; rename one of them"
	}
	return problem.Problem{Place: second.at, Message: message}
}
