// Package faulttest holds the tests that put the real binary through crashes, floods, bad
// disks and partitions, each in a network namespace of its own. Its machines are simulated:
// they speak the real protocols, and boot nothing.
package faulttest
