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
	// OldestTransaction is the age of the oldest of those, or zero. It may be
	// over by a tenth of a second.
	OldestTransaction time.Duration
	// EstimatedKeys counts the keys of all buckets, and a few for each bucket itself.
	// It is within a tenth in a settled store that holds no lapsed key. In any other
	// it is rough, and takes the last seconds' overwrites for new keys; [Bucket.Estimate]
	// reads a sample and is closer. Without history, it is -1 while any table is of
	// format version 1.
	EstimatedKeys int64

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

	// CommitTime is how long Commits took in all, from the end of each transaction's
	// work until its caller heard of it. SyncTime is how long Syncs took.
	CommitTime, SyncTime time.Duration
	// SlowestCommit and SlowestSync are the longest that ended in the last one to two minutes.
	SlowestCommit, SlowestSync time.Duration
	// CacheHits and CacheMisses count reads of blocks that need the cache: those that
	// are encrypted or not mapped. So that readers seldom write to shared memory, they
	// go by a random sample of one in 64.
	CacheHits, CacheMisses int64

	// History is the setting of [DB.SetHistory], and HistoryBytes estimates what is kept,
	// before compression. A large value counts even while it is the key's present one, and
	// so takes no further room.
	History      time.Duration
	HistoryBytes int64
	// HistoryAfter is the least version that [DB.Feed] accepts while History is set, and
	// HistorySince the time of the commit after that, or zero if there is none. Both
	// are zero if the oldest commit cannot be read.
	HistoryAfter uint64
	HistorySince time.Time

	// BackgroundError is why the store refuses to write, or else why work in the
	// background, such as a flush or a merge, has failed, until that same work succeeds.
	BackgroundError error
}

// Stats measures the store. It does no I/O, unless the store has history, whose size it
// estimates from some blocks of each table.
func (db *DB) Stats() Stats { return Stats(db.engine.Stats()) }
