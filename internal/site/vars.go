package site

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
)

// vars are the user's own values for templates. Each is a string, a multiline, a
// bool, or a list or map of those.
type vars = map[string]any

func (d *decoder) readVars(n *yaml.Node) vars {
	values := vars{}
	for _, f := range d.fields(n, "vars", strings.TrimSpace) {
		if strings.ContainsAny(f.name, lineBreaks) {
			d.errorf(f.key, "the key %s holds a line break; remove it", problem.Quote(f.name))
		}
		values[f.name] = d.readVar(f.value)
	}
	return values
}

func (d *decoder) readVar(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		return d.readVars(n)
	case n.Kind == yaml.SequenceNode:
		values := []any{}
		for _, item := range list(n) {
			values = append(values, d.readVar(item))
		}
		return values
	case n.Tag == "!!bool": // as text, false would pass an if
		return strings.EqualFold(n.Value, "true")
	case n.Tag == "!!null":
		return ""
	case strings.ContainsAny(n.Value, lineBreaks):
		return multiline(n.Value)
	}
	return n.Value
}

// lineBreaks are the characters at which YAML ends a line.
const lineBreaks = "\n\r\u0085\u2028\u2029"

// A multiline is a value that holds a line break. Printed as it is, its second
// line would become a key of the config or a line of a unit, so it prints as a
// mark that fails the template.
type multiline string

const multilineMark = "0rackwake0line0break0" // it survives any escaping

func (multiline) String() string { return multilineMark }
