package groups

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

// A document is where a JSON file has its keys, down to the second level.
type document struct {
	file string
	// lines has them by their paths, as in boot.kernel.
	lines map[string]int
	// void has the paths whose values are lost: those given twice, and null ones.
	void map[string]bool
}

// decode reads a JSON object into a struct.
func decode[T any](file string, raw []byte, into *T) (document, problem.List) {
	d := document{file, map[string]int{}, map[string]bool{}}
	text, problems := yamldoc.Text(file, raw)
	if problems.Failed() {
		return d, problems
	}
	at := func(offset int64) problem.Place {
		return problem.Place{File: file, Line: 1 + bytes.Count(bytes.TrimRight(text[:offset], "\n"), []byte("\n"))}
	}
	err := json.Unmarshal(text, into)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		problems.Errorf(at(syntax.Offset), "this is not JSON (%v); look for a missing quote or bracket, a comment, or a comma too many", err)
	} else if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		problems.Errorf(at(0), "this must be one JSON object; put it in braces")
	} else if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		want := map[reflect.Kind]string{reflect.String: "text in quotes", reflect.Slice: "a list"}[wrong.Type.Kind()]
		problems.Errorf(at(wrong.Offset), "%s cannot take this %s; write %s", wrong.Field, wrong.Value, cmp.Or(want, "an object"))
	} else {
		d.findKeys(text, "", 1)
	}
	return d, problems
}

// findKeys notes the keys of valid JSON that starts on a line, if it is an object.
func (d document) findKeys(text []byte, prefix string, line int) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return
	}
	for counted := int64(0); decoder.More(); {
		token, _ := decoder.Token()
		key, _ := token.(string)
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return
		}
		if prefix != "" {
			d.void[prefix+key] = d.lines[prefix+key] > 0 || string(value) == "null"
			d.lines[prefix+key] = line
			continue
		}
		// The dot is the path's own. Go's decoder, and so Matchbox, takes a key in any case.
		key = strings.ReplaceAll(strings.ToLower(key), ".", "_")
		d.void[key] = d.lines[key] > 0
		if d.lines[key] = line; key == "selector" || key == "boot" {
			gap := text[counted : decoder.InputOffset()-int64(len(value))]
			d.findKeys(value, key+".", line+bytes.Count(gap, []byte("\n")))
		}
	}
}

// place returns where a key is, or else the start of the file.
func (d document) place(path string) problem.Place {
	return problem.Place{File: d.file, Line: max(d.lines[path], 1)}
}

// checkKeys looks at the keys under a prefix. One that is nearly a known one is an
// error, since what it holds would be lost in silence.
func (d document) checkKeys(prefix string, known []string) problem.List {
	var problems problem.List
	for _, path := range slices.Sorted(maps.Keys(d.lines)) {
		key, under := strings.CutPrefix(path, prefix)
		if !under || strings.Contains(key, ".") || slices.Contains(known, strings.ToLower(key)) {
			continue
		}
		// Nothing that is served depends on these two.
		if meant := problem.NearMiss(key, slices.Values(known)); meant != "" && meant != "id" && meant != "name" {
			problems.Errorf(d.place(path), "unknown key %s; did you mean %s?", problem.Quote(key), meant)
		} else {
			problems.Warnf(d.place(path), "the key %s has no meaning here, and is ignored; the keys are %s", problem.Quote(key), strings.Join(known, ", "))
		}
	}
	return problems
}
