// Package concurrent holds the store to its promises while many goroutines use
// it: commits are atomic and visible once they return, and Close keeps just the
// acknowledged ones.
//
// A plain go test races every public call under a few seeds. This goes on through
// further ones, and is worth running with -race too:
//
//	go test ./internal/suite/concurrent -run EveryCall -races.seed 1000 -races.for 5m
package concurrent
