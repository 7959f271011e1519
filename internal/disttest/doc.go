// Package disttest holds the tests of what users install: the packages, the unit, the
// image and a fresh clone. Those behind the tag dist need `make dist`, and are too slow for CI.
package disttest
