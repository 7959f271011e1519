package testkit

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Property checks a property from a fixed seed, unless -rapid.seed gives another.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		OK(t, flag.Set("rapid.seed", "1"))
	}
	OK(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}

// SlowProperty is Property with a fifth of the runs, unless -rapid.checks gives a number.
func SlowProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		OK(t, checks.Value.Set("20"))
		t.Cleanup(func() { OK(t, checks.Value.Set(checks.DefValue)) })
	}
	Property(t, property)
}
