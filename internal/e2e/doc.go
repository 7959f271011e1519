// Package e2e netboots QEMU machines from the rackwake binary, and checks what
// they end up holding. It has only tests; `make test-vm` runs them.
package e2e
