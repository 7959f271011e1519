package testkit

import (
	"fmt"
	"os"
	"testing"
)

// Input returns the path in a variable that a make target sets, and skips the test without it.
func Input(t testing.TB, variable, target string) string {
	t.Helper()
	path := os.Getenv(variable)
	if _, err := os.Stat(path); err != nil {
		Require(t, fmt.Errorf("%s names no folder: run `make %s`, which sets it", variable, target))
	}
	return path
}
