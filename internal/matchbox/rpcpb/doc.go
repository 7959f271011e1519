// Package rpcpb owns the wire format of Matchbox's gRPC API. scripts/generate-api makes its
// other Go files from rpc.proto.
package rpcpb
