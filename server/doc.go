// Package server holds no code. Its module serves a Drey store over gRPC, alone
// or replicated: cmd/dreyd is the server, client its Go client, proto its API,
// raftstore a log store for hashicorp/raft, and collector a store's metrics for
// Prometheus.
//
// After a change to a .proto file, run "go generate" here.
package server

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
