package groups

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

// A Kind is something that a group's machine can ask for. It is the name of its route,
// and for the last three that of their templates' folder.
type Kind string

// The kinds.
const (
	IPXE     Kind = "ipxe"
	GRUB     Kind = "grub"
	Metadata Kind = "metadata"
	Ignition Kind = "ignition"
	Generic  Kind = "generic"
	Cloud    Kind = "cloud"
)

// Kinds has them all.
var Kinds = []Kind{IPXE, GRUB, Metadata, Ignition, Generic, Cloud}

//go:embed ipxe.tmpl grub.tmpl
var scriptFiles embed.FS

var scripts = template.Must(template.ParseFS(scriptFiles, "*.tmpl"))

// Answer renders what a request asks for. The error is Broken, or wraps ErrNotFound
// if the group offers nothing of that kind.
func (m *Match) Answer(kind Kind, q Query) ([]byte, error) {
	text, problems, err := m.store.answer(m.group, kind, q)
	if err = cmp.Or(m.store.verdict(problems), err); err != nil {
		return nil, err
	}
	return text, nil
}

func (s *Store) answer(g *group, kind Kind, q Query) ([]byte, problem.List, error) {
	if kind == Metadata {
		return appendEnv(nil, "", g.data(q)), nil, nil
	}
	if g.Profile == "" {
		return nil, nil, notFound("%s names no profile", g.file)
	}
	p, problems, err := s.profile(g.Profile)
	if problems = slices.Concat(problems, dangling(g.place("profile"), err)); problems.Failed() {
		return nil, problems, nil
	}
	if kind == IPXE || kind == GRUB {
		if p.Boot.Kernel == "" {
			return nil, problems, notFound("%s, the profile of %s, has no boot.kernel", p.file, g.file)
		}
		var script bytes.Buffer
		err := scripts.ExecuteTemplate(&script, string(kind)+".tmpl", p.Boot)
		return script.Bytes(), problems, err
	}
	name := p.template(kind)
	if name == "" {
		return nil, problems, notFound("%s, the profile of %s, has no %s_id", p.file, g.file, kind)
	}
	raw, err := s.Template(kind, name)
	if err != nil {
		return nil, append(problems, dangling(p.place(string(kind)+"_id"), err)...), nil
	}
	text, more := s.render(g, kind, string(kind)+"/"+name, raw, q)
	return text, append(problems, more...), nil
}

// dangling puts the error of reading a file, if there is one, where the file is named.
func dangling(at problem.Place, err error) problem.List {
	var problems problem.List
	switch {
	case errors.Is(err, ErrNotFound):
		problems.Errorf(at, "%v; add it, or correct this name", err)
	case errors.Is(err, ErrInvalid):
		problems.Errorf(at, "%v", err)
	case err != nil:
		problems.Errorf(at, "the file that this names: %s", unreadable("", err)[0].Message)
	}
	return problems
}

func (s *Store) render(g *group, kind Kind, file string, raw []byte, q Query) ([]byte, problem.List) {
	whole := func(format render.Format, text []byte) ([]byte, problem.List) {
		return parseOnce(&s.configs, file, text, func(file string, text []byte) ([]byte, problem.List) { return render.Whole(file, format, text) })
	}
	if kind == Ignition && (strings.HasSuffix(file, ".ign") || strings.HasSuffix(file, ".ignition")) {
		return whole(render.Ignition, raw)
	}
	t, problems := parseOnce(&s.templates, file, raw, func(file string, text []byte) (*render.Template, problem.List) {
		return parseTemplate(kind, file, text)
	})
	if problems.Failed() {
		return nil, problems
	}
	text, problems := t.Expand(g.data(q), "check it against the metadata and the selector of "+g.file)
	switch {
	case problems.Failed():
		return nil, problems
	case kind == Ignition:
		return whole(render.Butane, text)
	case kind == Cloud:
		return text, checkCloud(file, text)
	}
	return text, nil
}

// parseTemplate keeps the bytes of a generic template, whose format is not known, and
// of a cloud-config that already works.
func parseTemplate(kind Kind, file string, text []byte) (*render.Template, problem.List) {
	if kind == Ignition || kind == Cloud && !bytes.HasPrefix(text, []byte("#")) {
		var problems problem.List
		if text, problems = yamldoc.Text(file, text); problems.Failed() {
			return nil, problems
		}
	}
	return render.ParseTemplate(file, text, nil)
}

func checkCloud(file string, text []byte) problem.List {
	var problems problem.List
	switch first, _, _ := bytes.Cut(text, []byte("\n")); {
	case bytes.HasPrefix(first, []byte("#!")):
	case string(bytes.TrimRight(first, " \t\r")) != "#cloud-config":
		problems.Errorf(problem.Place{File: file, Line: 1}, "user data starts with #cloud-config, or with #! for a script; add that line")
	default:
		if err := yaml.Unmarshal(text, new(yaml.Node)); err != nil {
			return yamldoc.Errors(file, err)
		}
	}
	return problems
}

// data returns what a template gets.
func (g *group) data(q Query) map[string]any {
	data := maps.Clone(g.values)
	data["request"] = map[string]any{"query": map[string]string(q.Labels), "raw_query": q.Raw}
	return data
}

// appendEnv writes a line for each value that is not in a list, named by its keys.
func appendEnv[V any](env []byte, prefix string, values map[string]V) []byte {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := any(values[key]).(type) {
		case map[string]any:
			env = appendEnv(env, prefix+key+"_", value)
		case map[string]string:
			env = appendEnv(env, prefix+key+"_", value)
		case string, bool, float64:
			env = fmt.Appendf(env, "%s=%v\n", strings.ToUpper(prefix+key), value)
		}
	}
	return env
}
