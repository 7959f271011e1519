package render

import (
	"errors"
	"regexp"
	"strconv"
	"text/template"

	"github.com/rackwake/rackwake/internal/problem"
)

// A Template is a user's Go template, in which a missing key is an error.
type Template struct {
	file   string
	parsed *template.Template
}

// ParseTemplate reads a template. It is nil if there is a problem.
func ParseTemplate(file string, text []byte, funcs template.FuncMap) (*Template, problem.List) {
	parsed, err := template.New("").Option("missingkey=error").Funcs(funcs).Parse(string(text))
	if err != nil {
		return nil, templateError(file, err, "mend the template")
	}
	return &Template{file, parsed}, nil
}

// Expand runs t. mend is the advice that an error ends with.
func (t *Template) Expand(data map[string]any, mend string) ([]byte, problem.List) {
	var out boundedBuffer
	if err := t.parsed.Execute(&out, data); err != nil {
		return nil, templateError(t.file, err, mend)
	}
	return out.text, nil
}

type boundedBuffer struct{ text []byte }

var errTemplateTooLarge = errors.New("the result is larger than the limit of " + strconv.Itoa(MaxSize>>20) + " MiB")

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > MaxSize {
		return 0, errTemplateTooLarge
	}
	b.text = append(b.text, p...)
	return len(p), nil
}

var templatePlace = regexp.MustCompile(`^template: :(\d+):(?:\d+:)? (?:executing "" )?(.*)`)

func templateError(file string, err error, mend string) problem.List {
	at, message := problem.Place{File: file, Line: 1}, err.Error()
	if match := templatePlace.FindStringSubmatch(message); match != nil {
		at.Line, _ = strconv.Atoi(match[1]) // the pattern admits only digits
		message = match[2]
	}
	var problems problem.List
	problems.Errorf(at, "%s; %s", message, mend)
	return problems
}
