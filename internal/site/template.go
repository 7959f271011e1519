package site

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"text/template"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/render"
)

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
