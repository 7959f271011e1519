package terraform

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/rackwake/rackwake/internal/yamldoc"
)

const (
	// templateVars names a template's map, as no identifier can.
	templateVars = "$"
	// stepsPerFile is what a visit to the disk counts for.
	stepsPerFile = 20
)

// path returns a file's name in the site. As for Terraform, it starts from the
// folder of the .tf, also in a template.
func (f *File) path(given *value) (string, error) {
	const longest = 4096
	s := strings.ReplaceAll(given.AsString(), `\`, "/")
	if given.private || len(s) > longest || strings.Contains(s, "\n") {
		return "", errors.New("this is a file's text, not its path; give the path")
	}
	name := path.Join(path.Dir(f.name), s)
	if path.IsAbs(s) || strings.HasPrefix(s, "~") || !fs.ValidPath(name) {
		return "", final("%s is not inside the site; copy the file there and give its path from %s/", given.quoted(), path.Dir(f.name))
	}
	return name, f.spend(1, 0)
}

// readError makes final whatever Terraform might have been able to read.
func (f *File) readError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; a path starts from %s/", err, path.Dir(f.name))
	}
	return final("%v", err)
}

func (f *File) read(name string) ([]byte, error) {
	raw, err := fs.ReadFile(f.files, name)
	if err != nil {
		return nil, cmp.Or(f.spend(stepsPerFile, 0), f.readError(err))
	}
	return raw, f.spend(stepsPerFile, len(raw))
}

func readFile(c call) (*value, error) {
	name, err := c.path(c.args[0])
	if err != nil {
		return nil, err
	}
	if c.texts[name] == nil {
		raw, err := c.read(name)
		if err != nil {
			return nil, err
		}
		decoded, problems := yamldoc.Text(name, raw)
		if problems.Failed() {
			return nil, &fault{Problem: problems[0]}
		}
		c.texts[name] = text(0, string(decoded))
	}
	v := *c.texts[name]
	v.line, v.origin = c.line, &Origin{File: name}
	return &v, nil
}

func readFileBase64(c call) (*value, error) {
	name, err := c.path(c.args[0])
	if err != nil {
		return nil, err
	}
	raw, err := c.read(name)
	if err != nil {
		return nil, err
	}
	v := text(c.line, base64.StdEncoding.EncodeToString(raw))
	v.private = bytes.Contains(raw, []byte(privateKey))
	return v, nil
}

func (f *File) isFile(name string) (bool, error) {
	if err := f.spend(stepsPerFile, 0); err != nil {
		return false, err
	}
	info, err := fs.Stat(f.files, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, f.readError(err)
	}
	return err == nil && !info.IsDir(), nil
}

func fileExists(c call) (*value, error) {
	name, err := c.path(c.args[0])
	if err != nil {
		return nil, err
	}
	exists, err := c.isFile(name)
	return scalar(c.line, cty.BoolVal(exists)), err
}

func fileSet(c call) (*value, error) {
	dir, err := c.path(c.args[0])
	if err != nil {
		return nil, err
	}
	pattern := c.args[1].AsString()
	if strings.Contains(pattern, "**") || strings.Contains(pattern, "{") {
		return nil, final("fileset() takes neither ** nor { here; use one for each folder, with * and ?")
	}
	if pattern, err = c.path(text(c.line, path.Join(c.args[0].AsString(), pattern))); err != nil {
		return nil, err
	}
	matches, err := fs.Glob(c.files, pattern)
	if err = cmp.Or(err, c.spend(stepsPerFile, 0)); err != nil {
		return nil, err
	}
	var names []*value
	for _, match := range matches {
		if isFile, err := c.isFile(match); err != nil {
			return nil, err
		} else if isFile {
			name, _ := filepath.Rel(dir, match) // both start from the site
			names = append(names, text(c.line, filepath.ToSlash(name)))
		}
	}
	return c.convert(tuple(c.line, names), cty.Set(cty.String))
}

func templateFile(c call) (*value, error) {
	if !c.args[1].isMap() {
		return nil, errors.New("the template's values are a map; write {} for none")
	}
	source, err := readFile(c)
	if err != nil {
		return nil, err
	}
	name := source.origin.File
	if c.templates[name] == nil {
		raw := []byte(source.AsString())
		if err := c.spend(countWords(raw)/4, len(raw)); err != nil {
			return nil, err
		}
		expr, err := parseTemplate(name, raw)
		if err != nil {
			return nil, err
		}
		c.templates[name] = expr
	}
	inner := &scope{File: c.File, word: templateVars, bound: c.args[1]}
	result, err := inner.evalAs(c.templates[name], cty.String)
	if err != nil {
		return nil, err
	}
	v := *result
	v.line, v.origin = c.line, source.origin
	return &v, nil
}
