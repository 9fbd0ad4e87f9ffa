// Package crashtest holds the engine to its promise, on the disk of package
// faulty: after any fault a store has a prefix of its commits that includes
// every durable one, and passes Check; and damage gives ErrCorrupt, never wrong
// data. The package is all tests.
//
// A plain go test runs a fixed slice of seeds. This goes on through new ones for
// as long as asked, and prints how many crashes it simulated:
//
//	go test ./internal/crashtest -v -timeout 0 -run Soak -soak 10m
//
// It uses one core, so start one for each. A seed decides everything: the
// options, the workload, the faults and the identities of files. A failure names
// its seed, and this replays it:
//
//	go test ./internal/crashtest -v -run Soak -seed 12345
//
// A third of the soak's seeds start from a store that version 1 of the format wrote.
//
// To put another operation through every fault, add it to the list of actions in
// workload_test.go.
package crashtest
