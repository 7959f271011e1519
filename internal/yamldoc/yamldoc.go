// Package yamldoc owns the step from a file's bytes to a YAML tree that is safe
// to walk and that knows its lines.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
)

const (
	// maxExpansion bounds what aliases may add to a document, in bytes.
	maxExpansion = 64 << 20
	// maxSigns bounds the nodes, which take 200 bytes each: 32 MiB of "a," would take 3 GiB.
	maxSigns = 4_000_000
	// nodeWeight is what a node counts for besides its text.
	nodeWeight = 16
)

// Parse reads one YAML document and replaces its aliases by what they name. The
// root of an empty document is an empty mapping.
func Parse(file string, text []byte) (*yaml.Node, problem.List) {
	if len(text) > maxSigns && countSigns(text) > maxSigns {
		return nil, problem.Fail(problem.Place{File: file, Line: 1}, "more keys, items and commas than the limit of %d; split the file", maxSigns)
	}
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		if Blank(doc.Content[0]) {
			continue
		}
		if root != nil {
			return nil, problem.Fail(problem.Place{File: file, Line: doc.Line}, "a second YAML document starts here; give it a file of its own")
		}
		root = doc.Content[0]
	}
	if root == nil {
		return &yaml.Node{Kind: yaml.MappingNode, Line: 1}, nil
	}
	e := expander{weights: map[*yaml.Node]int{}}
	if e.expand(root); e.refused != nil {
		return nil, problem.Fail(problem.Place{File: file, Line: e.refused.Line},
			"YAML aliases expand past the limit of %d MiB; use fewer of them", maxExpansion>>20)
	}
	return root, nil
}

// countSigns counts what may start a key or an item, without parsing.
func countSigns(text []byte) (count int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{':
			count++
		case '-', ':', '?':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}

// An expander resolves aliases in place, and weighs what a walk of the result
// would visit without making that walk.
type expander struct {
	weights map[*yaml.Node]int // of finished anchors
	added   int
	refused *yaml.Node
}

func (e *expander) expand(n *yaml.Node) int {
	weight := nodeWeight + len(n.Value)
	for i, child := range n.Content {
		if e.refused != nil {
			break
		}
		if child.Kind != yaml.AliasNode {
			weight += e.expand(child)
			continue
		}
		w, finished := e.weights[child.Alias] // unfinished: it contains itself
		if e.added += w; !finished || e.added > maxExpansion {
			e.refused = child
		}
		weight += w
		n.Content[i] = child.Alias
	}
	if n.Anchor != "" {
		e.weights[n] = weight
		n.Anchor = ""
	}
	return weight
}

// Blank reports whether n holds no value: null, or only white space.
func Blank(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && (n.Tag == "!!null" || strings.TrimSpace(n.Value) == "")
}
