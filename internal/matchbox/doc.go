// Package matchbox owns Matchbox's gRPC API: who may call it, and what its calls and their
// status codes mean. The files that it changes belong to package groups.
package matchbox
