package render

import (
	"bytes"
	"maps"
	"regexp"
	"strconv"
	"text/template"

	"github.com/rackwake/rackwake/internal/problem"
)

const missingKey = "missingkey=error"

// A Template is a user's Go template, in which a missing key is an error.
type Template struct {
	file   string
	parsed *template.Template
	// funcs are those that make text and that the template may call.
	funcs template.FuncMap
}

// ParseTemplate reads a template. It is nil if there is a problem.
func ParseTemplate(file string, text []byte, funcs template.FuncMap) (*Template, problem.List) {
	parsed, err := template.New("").Option(missingKey).Funcs(funcs).Parse(string(text))
	if err != nil {
		return nil, templateError(file, err, "mend the template")
	}
	for _, t := range parsed.Templates() {
		markSteps(t.Root)
	}
	used := maps.Clone(textMakers)
	maps.Copy(used, funcs)
	maps.DeleteFunc(used, func(name string, _ any) bool { return !bytes.Contains(text, []byte(name)) })
	return &Template{file, parsed, used}, nil
}

// Expand runs t. mend is the advice that an error ends with.
func (t *Template) Expand(data map[string]any, mend string) ([]byte, problem.List) {
	var out expansion
	run := t.parsed
	if len(t.funcs) > 0 { // requests share t, and each has a budget of its own
		run = template.Must(run.Clone()).Option(missingKey).Funcs(out.metered(t.funcs))
	}
	if err := run.Execute(&out, data); err != nil {
		return nil, templateError(t.file, err, mend)
	}
	return out.text, nil
}

var templatePlace = regexp.MustCompile(`^template: :(\d+):(?:\d+:)? (?:executing "" )?(.*)`)

var longAction = regexp.MustCompile(`^(at <.{200}).+>: `)

func templateError(file string, err error, mend string) problem.List {
	at, message := problem.Place{File: file, Line: 1}, err.Error()
	if match := templatePlace.FindStringSubmatch(message); match != nil {
		at.Line, _ = strconv.Atoi(match[1]) // the pattern admits only digits
		message = longAction.ReplaceAllString(match[2], "$1...>: ")
	}
	return problem.Fail(at, "%s; %s", message, mend)
}
