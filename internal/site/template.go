package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/render"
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

func text(value any) string {
	if lines, ok := value.(multiline); ok {
		return string(lines)
	}
	return fmt.Sprint(value)
}

var templateFuncs = template.FuncMap{
	"quote": func(value any) (string, error) {
		quoted, err := json.Marshal(value)
		return string(quoted), err
	},
	"shell": func(value any) string {
		return "'" + strings.ReplaceAll(fmt.Sprint(value), "'", `'\''`) + "'"
	},
	"indent": func(spaces uint8, value any) string {
		lines := strings.Split(strings.TrimRight(text(value), "\n"), "\n")
		for i, line := range lines {
			if strings.ContainsAny(line, lineBreaks) {
				return multilineMark
			}
			lines[i] = strings.Repeat(" ", int(spaces)) + line
		}
		return strings.Join(lines, "\n")
	},
}

// expand runs a template for a machine.
func expand(file string, t *render.Template, m *Machine) ([]byte, problem.List) {
	values := vars{}
	maps.Copy(values, m.Cluster.vars)
	maps.Copy(values, m.vars)
	data := vars{
		"cluster_name": m.Cluster.Name, "k8s_domain_name": m.Cluster.APIName, "os_version": m.Cluster.OSVersion,
		"name": m.Name, "domain": m.Domain, "role": string(m.Role), "arch": string(m.Arch),
		"mac": "", "ip": "", "vars": values,
	}
	if len(m.MACs) > 0 {
		data["mac"] = m.MACs[0].String()
	}
	if m.IP.IsValid() {
		data["ip"] = m.IP.String()
	}

	out, problems := t.Expand(data, "check it against the vars of "+m.Name+", which are under .vars")
	if before, _, marked := bytes.Cut(out, []byte(multilineMark)); marked {
		problems.Errorf(problem.Place{File: file, Line: 1 + bytes.Count(before, []byte("\n"))},
			"a value for %s holds a line break, and would add lines of its own here; pipe it through quote or indent", m.Name)
		return nil, problems
	}
	return out, problems
}
