package drey

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dreydb/drey/internal/history"
)

// SetHistory has the store keep what each commit did for at least d, for [DB.Feed] and
// [RestoreBackup]. It is a setting of the store, which lasts until it is set again. The
// default is 0, which keeps none, and drops what there is.
//
// History starts with the next commit. While it is on, a key that lapses is deleted by
// a commit of the store's own. On a full disk, a transaction that deletes drops all of
// it. An optimistic transaction conflicts with turning it on or off.
func (db *DB) SetHistory(d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("drey: history cannot be kept for %v; 0 keeps none", d)
	}
	return db.engine.SetHistory(d)
}

// Event is one change of a commit. The caller owns all of it.
type Event struct {
	// Version and Time are those of the commit. The time is by [Options.Now].
	Version uint64
	Time    time.Time
	// Bucket is the path of the bucket that changed, as it was just then, and is empty for
	// the root. For a bucket that is created, moved or deleted, it is that bucket's own.
	Bucket []string
	Change

	MovedTo  []string // the new path, for BucketMoved
	Sequence uint64   // for SequenceSet
}

// Feed reports all that commits do, in every bucket. It is safe for concurrent use.
type Feed struct {
	events *history.Feed
}

// Feed follows every commit after the given version, past and future. It reports the
// changes of each in the order that they were made, so applying them to a copy of the
// store at that version keeps the copy the same. It reports only durable commits, and
// syncs those that skipped their sync.
//
// A feed reads from the store's files, so a slow one holds next to no memory, and never
// makes a writer wait. If the commits that it needs are not kept, Feed or a later Next
// returns [ErrHistoryGone].
//
// Without history, after must be the present version. Feed may then wait for the open
// write transaction, and the feed may fall a minute behind. With [Options.Follow] it then
// gives ErrHistoryGone if the writer commits what it began before it saw the request for a
// feed; one that is opened again within ten seconds has no such wait.
func (db *DB) Feed(after uint64) (*Feed, error) {
	events, err := db.engine.Feed(after)
	if err != nil {
		return nil, err
	}
	return &Feed{events}, nil
}

// Next returns the next event, and waits for one until ctx ends. After an error the feed
// is where it was, so nothing is ever passed over.
//
// The exception is a put of a value over 1 GiB. Next returns that event with no value
// and with [ErrValueSize], and [Feed.Reader] then gives the value.
func (f *Feed) Next(ctx context.Context) (Event, error) {
	e, err := f.events.Next(ctx)
	if err != nil && !errors.Is(err, ErrValueSize) {
		return Event{}, err
	}
	return Event{
		Version: e.Version, Time: e.Time, Bucket: e.Bucket, MovedTo: e.MovedTo, Sequence: e.Sequence,
		Change: Change{
			Kind: eventKinds[e.Kind], Key: e.Key, Value: e.Value, Expiry: expiryTime(e.Expiry), Range: Range(e.Range), Last: e.Last,
		},
	}, err
}

var eventKinds = [...]ChangeKind{
	history.KeyPut: KeyPut, history.KeyDeleted: KeyDeleted, history.RangeDeleted: RangeDeleted, history.BucketDeleted: BucketDeleted,
	history.KeyExpired: KeyExpired, history.BucketCreated: BucketCreated, history.BucketMoved: BucketMoved, history.SequenceSet: SequenceSet,
}

// Reader returns a reader of the value for which the last call of Next returned
// [ErrValueSize]. It holds nothing of the store between two reads, and works until the feed
// is closed, or gives [ErrHistoryGone] once the commit is no longer kept.
func (f *Feed) Reader() (*io.SectionReader, error) { return f.events.Reader() }

// Close ends the feed. Like closing the store, it wakes Next with [ErrClosed].
func (f *Feed) Close() { f.events.Close() }
