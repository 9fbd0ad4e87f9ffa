// Package history keeps what recent commits did, and reads it back as a feed.
//
// History is rows of the store itself, under keys that no bucket has (layout.go). A
// transaction writes them with its own rows, so they are in the same record of the log,
// the same manifest or the same spilled tables. That is why history needs no file, sync
// or recovery of its own, and why it is encrypted, compressed, backed up and seen by
// other processes like any row. A large value is kept once, with two pointers to it.
//
//	Recorder  turns a transaction's writes into those rows (recorder.go, paths.go)
//	Reader    turns them back into events (reader.go)
//	Feed      follows the store with a Reader, and waits at its end (feed.go)
//	Keeper    has the setting, and drops what is old (keeper.go). It also deletes
//	          lapsed keys, so that they are reported (expiry.go), and has commits
//	          recorded for the feeds of a store with no period (audience.go).
//
// The package keeps these invariants:
//
//  1. While the store has a period, it has every commit from some version on. Whatever
//     would leave a hole drops all that is before it.
//  2. Each commit names the one before, so a reader that has lost its place to such a
//     drop finds that out by itself, with no lock and in any process.
//  3. While the store has a period of history, nothing but a recorded commit removes
//     a key that has lapsed.
package history

import (
	"errors"
	"time"

	"github.com/dreydb/drey/internal/row"
)

// ErrGone is the root of every error about commits that are no longer kept.
var ErrGone = errors.New("drey: history is gone")

// Kind is what a commit did. The numbers are part of the format.
type Kind uint8

// The kinds of change.
const (
	KeyPut Kind = iota + 1
	KeyDeleted
	RangeDeleted
	BucketDeleted
	KeyExpired
	BucketCreated
	BucketMoved
	SequenceSet
)

// Change is one thing that a commit did to a bucket, in the user's keys.
type Change struct {
	Kind       Kind
	Key, Value []byte
	// Expiry is that of a KeyPut, or row.Never.
	Expiry int64
	// Range is that of a RangeDeleted, where nil is open.
	Range row.Span
	// MovedTo is the new path of a BucketMoved.
	MovedTo  []string
	Sequence uint64

	// apart is set on a KeyPut whose value is the next row, and not in Value.
	apart bool
}

// Event is a change, and where and when it was made.
type Event struct {
	Change
	Version uint64
	Time    time.Time
	Bucket  []string
	// Last is set on the last change of a commit.
	Last bool

	// valuePart is the part of the commit that is the value, if that lies apart.
	valuePart uint32
}

// Level is how much a transaction records.
type Level uint8

// The levels.
const (
	// Off records nothing.
	Off Level = iota
	// ForFeeds records commits, for the open feeds of a store that has no period.
	ForFeeds
	// Kept also indexes the keys that will lapse, and the names of buckets.
	Kept
)
