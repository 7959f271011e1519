// Package rpcpb owns the wire format of Matchbox's gRPC API. scripts/generate-api makes its
// other Go files from matchbox.proto. Protobuf knows files by name, and etcd has an rpc.proto.
package rpcpb
