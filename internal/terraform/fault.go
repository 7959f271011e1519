package terraform

import (
	"errors"
	"fmt"

	"github.com/rackwake/rackwake/internal/problem"
)

// A fault is why an expression has no value.
type fault struct {
	problem.Problem
	// final says that Terraform might have a value, so try and can must not take this
	// for a failure and choose their fallback.
	final bool
}

func (f *fault) Error() string { return f.Message }

func final(format string, args ...any) error {
	return &fault{Problem: problem.Problem{Message: fmt.Sprintf(format, args...)}, final: true}
}

func isFinal(err error) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && f.final
}

// place gives an error a place, unless it has one.
func (f *File) place(err error, at problem.Place) *fault {
	if known, ok := errors.AsType[*fault](err); ok && known.File != "" {
		return known
	}
	placed := &fault{problem.Problem{Place: at, Message: err.Error()}, isFinal(err)}
	if errors.Is(err, f.spent) {
		f.spent = placed // so that it is reported once
	}
	return placed
}
