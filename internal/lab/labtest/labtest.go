// Package labtest gives a test a lab of its own.
package labtest

import (
	"testing"

	"github.com/rackwake/rackwake/internal/lab"
	"github.com/rackwake/rackwake/internal/testkit"
)

// New returns an empty lab that ends with the test. A failure prints the end of its logs,
// and -artifacts keeps them.
func New(t *testing.T) *lab.Lab {
	t.Helper()
	l, err := lab.New(t.Context(), t.ArtifactDir())
	testkit.OK(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + l.LogTails(40))
		}
		testkit.OK(t, l.Close())
	})
	return l
}
