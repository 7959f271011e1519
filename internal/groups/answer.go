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

	"github.com/rackwake/rackwake/internal/problem"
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
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNotFound):
		return problem.Fail(at, "%v; add it, or correct this name", err)
	case errors.Is(err, ErrInvalid):
		return problem.Fail(at, "%v", err)
	}
	return problem.Fail(at, "the file that this names: cannot read it: %v", withoutPath(err))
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
