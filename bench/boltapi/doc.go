// Package boltapi has the benchmarks that set package bolt against bbolt, call for call.
package boltapi
