package site

import (
	"cmp"
	"iter"

	"github.com/rackwake/rackwake/internal/problem"
)

type claimKind string

// A unique is a value that only one machine, or one cluster, of a site may have.
type unique struct {
	kind  claimKind
	value string
}

// A claim is a unique value at a line of a cluster file.
type claim struct {
	unique
	line int
}

type holder struct {
	name string
	at   problem.Place
}

// An index has the holder of each unique value.
type index map[unique]holder

// claims yields every unique value of a file's clusters with its holder.
func claims(clusters []*Cluster) iter.Seq2[unique, holder] {
	return func(yield func(unique, holder) bool) {
		for _, c := range clusters {
			if c.Name != "" && !yield(unique{"cluster_name", c.Name}, holder{"the cluster " + c.Name, c.Place}) {
				return
			}
			for _, m := range c.Machines {
				for _, cl := range m.claims {
					if !yield(cl.unique, holder{cmp.Or(m.Name, "a machine"), problem.Place{File: m.Place.File, Line: cl.line}}) {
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
	for value, h := range claims(clusters) {
		if first, taken := x[value]; taken && first.at.File != h.at.File {
			problems = append(problems, clash(value, first, h))
		}
	}
	return problems
}

// add enters a file's values, and returns an error for each that was there already.
func (x index) add(clusters []*Cluster) problem.List {
	var problems problem.List
	for value, h := range claims(clusters) {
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
	for value, h := range claims(clusters) {
		if x[value].at.File == h.at.File {
			delete(x, value)
		}
	}
}

func clash(value unique, first, second holder) problem.Problem {
	where := " (" + first.at.From(second.at) + ")"
	message := second.name + " has the same " + string(value.kind) + " as " + first.name + where + ", " + value.value + "; change one of them"
	if value.kind == "name" || value.kind == "cluster_name" {
		message = "the " + string(value.kind) + " " + value.value + " is already taken" + where + "; rename one of them"
	}
	return problem.Problem{Place: second.at, Message: message}
}
