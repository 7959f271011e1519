// Package comparison owns the tests that ask Rackwake and a real Matchbox the same questions.
// They skip unless MATCHBOX_BIN names a Matchbox binary. MATCHBOX_EXAMPLES may name the examples
// folder of its source.
package comparison
