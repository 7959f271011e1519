package site

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/terraform"
)

// A snippetRef is a snippet as a cluster file or a profile lists it.
type snippetRef struct {
	at problem.Place
	// path is the file that holds it, unless it is written in place.
	path     string
	embedded bool
	// text is Butane written in place, after offset lines of the cluster file, or of
	// textFile if Terraform's file() has read it from there.
	text, textFile string
	offset         int
}

// source is where a reader finds the snippet.
func (r snippetRef) source() problem.Place {
	switch {
	case r.embedded:
		return problem.Place{File: builtIn + r.path}
	case r.path != "":
		return problem.Place{File: r.path}
	case r.textFile != "":
		return problem.Place{File: r.textFile}
	}
	return r.at
}

func (d *decoder) readSnippets(f field) []snippetRef {
	var refs []snippetRef
	for _, item := range list(f.value) {
		text := strings.TrimSpace(item.Value)
		switch {
		case item.Kind != yaml.ScalarNode:
			d.errorf(item, "a snippet is a path, or Butane as text; %s", d.either("to write Butane in place, start it with `- |`", "use file(), a heredoc or yamlencode()"))
		case d.origin(item).File != "":
			ref := snippetRef{at: d.at(item), text: item.Value, offset: d.origin(item).Offset}
			if file := d.origin(item).File; file != d.file {
				ref.textFile = file
			}
			refs = append(refs, ref)
		case strings.Contains(text, "\n") || strings.Contains(text, "variant:") || strings.Contains(text, `"variant":`):
			offset := item.Line - 1
			if item.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
				offset++ // the text starts below the |
			}
			refs = append(refs, snippetRef{at: d.at(item), text: item.Value, offset: offset})
		default:
			if name := one(d, field{f.name, f.key, item}, d.parsePath); name != "" {
				refs = append(refs, snippetRef{at: d.at(item), path: name})
			}
		}
	}
	return refs
}

// origin is zero unless a text comes from Terraform's file() or from a heredoc.
func (d *decoder) origin(n *yaml.Node) terraform.Origin {
	if d.terraform == nil {
		return terraform.Origin{}
	}
	return d.terraform.Origins[n]
}

func (d *decoder) parsePath(s string) (string, error) {
	s = strings.ReplaceAll(s, `\`, "/")
	name := path.Join(path.Dir(d.file), s)
	if path.IsAbs(s) || !fs.ValidPath(name) {
		return "", fmt.Errorf("not inside the site; move the file there and give its path from %s/", path.Dir(d.file))
	}
	return name, nil
}
