package groups

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

// PutTemplate stores a template as it is, whether or not it renders.
func (s *Store) PutTemplate(kind Kind, name string, text []byte) error {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return err
	}
	return s.write(file, text)
}

// Template returns what PutTemplate stored.
func (s *Store) Template(kind Kind, name string) ([]byte, error) {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return nil, err
	}
	return s.read(file)
}

// DeleteTemplate drops a template, whether or not a profile names it.
func (s *Store) DeleteTemplate(kind Kind, name string) error {
	file, err := fileIn(string(kind), name, "")
	if err != nil {
		return err
	}
	return s.remove(file)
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
	switch first, _, _ := bytes.Cut(text, []byte("\n")); {
	case bytes.HasPrefix(first, []byte("#!")):
	case string(bytes.TrimRight(first, " \t\r")) != "#cloud-config":
		return problem.Fail(problem.Place{File: file, Line: 1}, "user data starts with #cloud-config, or with #! for a script; add that line")
	default:
		if err := yaml.Unmarshal(text, new(yaml.Node)); err != nil {
			return yamldoc.Errors(file, err)
		}
	}
	return nil
}
