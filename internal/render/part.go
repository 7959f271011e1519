// Package render owns the step from Butane and snippets to Ignition, and finds
// what would make the result fail on Fedora CoreOS. Its results depend on its
// arguments alone.
package render

import (
	"crypto/sha256"
	"io/fs"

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
	// Fixed says that Text and those files never change, so that File tells it from any other.
	Fixed bool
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
	// sum tells it from that of any other text.
	sum      [sha256.Size]byte
	config   types.Config
	spec     semver.Version
	specLine int
	lines    map[entry]int
	problems problem.List
}

func (p Part) place(line int) problem.Place {
	return problem.Place{File: p.file, Line: p.offset + max(line, 1)}
}

func failure(line int, format string, args ...any) *translation {
	return &translation{problems: problem.Fail(problem.Place{Line: line}, format, args...)}
}
