// Package problem owns how a mistake in a user's file is described: where it
// is, what is wrong, and the mend.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// A Place is a file, by its path in the site, and a line in it. Line 0 means
// the file as a whole.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// From names p for a reader who is looking at here.
func (p Place) From(here Place) string {
	if p.File == here.File {
		return "line " + strconv.Itoa(p.Line)
	}
	return p.String()
}

// A Problem is an error, which keeps a file out of service, or a warning.
type Problem struct {
	Place
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

func (p Problem) String() string {
	if p.Warning {
		return Printable(p.Place.String() + ": warning: " + p.Message)
	}
	return Printable(p.Place.String() + ": " + p.Message)
}

// A List collects problems, so that one run reports all of them.
type List []Problem

// Fail returns a list of one error.
func Fail(at Place, format string, args ...any) List {
	return List{{Place: at, Message: fmt.Sprintf(format, args...)}}
}

// Errorf adds an error.
func (l *List) Errorf(at Place, format string, args ...any) {
	l.Add(Fail(at, format, args...))
}

// Warnf adds a warning.
func (l *List) Warnf(at Place, format string, args ...any) {
	*l = append(*l, Problem{Place: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Add adds every problem of other.
func (l *List) Add(other List) {
	*l = append(*l, other...)
}

// Failed reports whether l holds an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return !p.Warning })
}

// Errors returns l without its warnings.
func (l List) Errors() List {
	return slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return p.Warning })
}

// Sorted returns l in reading order, with each problem once.
func (l List) Sorted() List {
	return slices.Compact(slices.SortedFunc(slices.Values(l), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	}))
}
