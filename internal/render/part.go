// Package render owns the step from Butane and snippets to Ignition, and finds
// what would make the result fail on Fedora CoreOS. Its results depend on its
// arguments alone.
package render

import (
	"crypto/sha256"
	"io/fs"
	"maps"
	"weak"

	"github.com/coreos/go-semver/semver"
	"github.com/coreos/ignition/v2/config/v3_6/types"

	"github.com/rackwake/rackwake/internal/problem"
)

// MaxSize is the limit, in bytes, of a snippet and of a rendered config.
const MaxSize = 32 << 20

// A Format is the language that a snippet is written in.
type Format byte

// The formats.
const (
	Butane Format = iota
	Ignition
)

// A Snippet is the text of one part of a machine's config.
type Snippet struct {
	File string
	// Offset is the number of lines in File before the text.
	Offset int
	Format Format
	Text   []byte
	// Files holds File, and the files that the text names with local keys.
	Files fs.FS
}

// A Part is a translated snippet.
type Part struct {
	*translation
	file   string
	offset int
}

// A translation is what all snippets with the same text share. Its lines count
// from the start of that text.
type translation struct {
	config   types.Config
	spec     semver.Version
	specLine int
	lines    map[entry]int
	problems problem.List
}

func (p Part) place(line int) problem.Place {
	return problem.Place{File: p.file, Line: p.offset + max(line, 1)}
}

// A Translator translates each distinct text once, for as long as a config uses
// it. The zero value is ready to use, by one goroutine at a time.
type Translator struct {
	cache map[[sha256.Size]byte]weak.Pointer[translation]
	// Translations counts the texts that were not in the cache.
	Translations int
}

// Sweep forgets the texts that no config uses any more.
func (t *Translator) Sweep() {
	maps.DeleteFunc(t.cache, func(_ [sha256.Size]byte, p weak.Pointer[translation]) bool { return p.Value() == nil })
}

// Translate returns s as Ignition. The part is of no use if a problem is an
// error.
func (t *Translator) Translate(s Snippet) (Part, problem.List) {
	part := Part{file: s.File, offset: s.Offset}
	part.translation = t.translation(s)
	var problems problem.List
	for _, p := range part.problems {
		p.Place = part.place(p.Line)
		problems = append(problems, p)
	}
	return part, problems
}

func (t *Translator) translation(s Snippet) *translation {
	if len(s.Text) > MaxSize {
		return failure(1, "the snippet is larger than the limit of %d MiB; serve large files from assets/ and name them with source", MaxSize>>20)
	}
	if s.Format == Ignition {
		return t.cached(sha256.Sum256(append([]byte{byte(Ignition)}, s.Text...)), func() *translation { return fromIgnition(s.Text) })
	}
	doc, problems := parseButane(s)
	if problems.Failed() {
		return &translation{problems: problems}
	}
	return t.cached(doc.sum(), doc.translate)
}

func (t *Translator) cached(key [sha256.Size]byte, translate func() *translation) *translation {
	if result := t.cache[key].Value(); result != nil {
		return result
	}
	if t.cache == nil {
		t.cache = map[[sha256.Size]byte]weak.Pointer[translation]{}
	}
	t.Translations++
	result := translate()
	t.cache[key] = weak.Make(result)
	return result
}

func failure(line int, format string, args ...any) *translation {
	result := &translation{}
	result.problems.Errorf(problem.Place{Line: line}, format, args...)
	return result
}
