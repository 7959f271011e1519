package groups

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type label struct{ key, value string }

// A node of the index has the groups whose selectors ask for just the labels on the
// way to it, taken in the order of their keys. A request visits only the nodes that
// its own labels lead to, however many groups there are.
type node struct {
	groups   []*group
	children map[label]*node
}

// path leaves out empty values, which a request also meets by lacking the label.
func path(labels map[string]string) []label {
	var path []label
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if value := labels[key]; value != "" {
			path = append(path, label{key, value})
		}
	}
	return path
}

func (n *node) add(g *group) {
	for _, l := range path(g.Selector) {
		if n.children == nil {
			n.children = map[label]*node{}
		}
		if n.children[l] == nil {
			n.children[l] = &node{}
		}
		n = n.children[l]
	}
	n.groups = append(n.groups, g)
}

func (n *node) remove(g *group, rest []label) {
	if len(rest) == 0 {
		n.groups = slices.DeleteFunc(n.groups, func(other *group) bool { return other == g })
		return
	}
	child := n.children[rest[0]]
	if child.remove(g, rest[1:]); len(child.groups)+len(child.children) == 0 {
		delete(n.children, rest[0])
	}
}

// matches returns the groups that labels match, the one that wins first.
func (n *node) matches(labels Labels) []*group {
	found := slices.DeleteFunc(n.collect(path(labels), nil), func(g *group) bool {
		for key, value := range g.Selector {
			if labels[key] != value {
				return true
			}
		}
		return false
	})
	slices.SortFunc(found, func(a, b *group) int {
		return cmp.Or(cmp.Compare(len(b.Selector), len(a.Selector)), strings.Compare(b.order, a.order), strings.Compare(b.file, a.file))
	})
	return found
}

func (n *node) collect(rest []label, found []*group) []*group {
	found = append(found, n.groups...)
	for i := 0; i < len(rest) && len(n.children) > 0; i++ {
		if child := n.children[rest[i]]; child != nil {
			found = child.collect(rest[i+1:], found)
		}
	}
	return found
}
