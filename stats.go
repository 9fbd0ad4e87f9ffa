package drey

import "time"

// Stats is the state of a store. Its counters start at Open.
type Stats struct {
	// DiskBytes is the size of the store's files, and GarbageBytes the
	// estimated part of that which waits to be reclaimed.
	DiskBytes, GarbageBytes int64
	// MemoryBytes is what the store holds, and PinnedBytes what open
	// transactions and watchers hold beyond that.
	MemoryBytes, PinnedBytes int64
	OpenTransactions         int

	// Runs is the number of sorted runs that a read may have to look in. It is
	// 1 in a settled store.
	Runs int
	// Tables and ValueFiles count files.
	Tables, ValueFiles int

	// Commits counts transactions that wrote, Syncs the syncs that they shared,
	// and Conflicts the optimistic commits that were refused.
	Commits, Syncs, Conflicts int64
	// Flushes and Merges count pieces of background work.
	Flushes, Merges int64
	// BytesWritten counts all that was written to any file.
	BytesWritten int64
	// WriteDelay is how long writers were held back for merges to catch up.
	WriteDelay time.Duration

	// BackgroundError is why the store refuses to write, or else why a flush or
	// a merge has failed, until that same work succeeds.
	BackgroundError error
}

// Stats measures the store. It does no I/O.
func (db *DB) Stats() Stats { return Stats(db.engine.Stats()) }
