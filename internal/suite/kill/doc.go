// Package kill holds the store to its promises among real processes. A killed
// writer loses no acknowledged commit, the lock keeps other processes out and
// ends with its owner, and a low limit on descriptors is enough.
//
// This kills more writers than a plain go test does:
//
//	go test ./internal/suite/kill -v -run KilledWriterLoses -kills 1000
package kill
