package testkit

import (
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/problem"
)

// Placed fails the test unless each problem has a message and a file, and, if that is
// one of files, a line that the file can have.
func Placed(t testing.TB, problems problem.List, files Files) {
	t.Helper()
	for _, p := range problems {
		text, known := files[p.File]
		// YAML ends a line at more than LF, and may notice a fault only past the last.
		last := 2 + strings.Count(text, "\n") + strings.Count(text, "\r") + strings.Count(text, "\x85") + strings.Count(text, "\u2028") + strings.Count(text, "\u2029")
		if p.File == "" || p.Message == "" || p.Line < 0 || known && p.Line > last {
			t.Errorf("this has no place that a reader can find: %q", p)
		}
	}
}
