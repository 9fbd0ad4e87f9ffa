package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dreydb/drey"
)

// VersionOf returns the version that a reader of db sees.
func VersionOf(t Tester, db *drey.DB) (version uint64) {
	t.Helper()
	Must(t, db.View(func(tx drey.Tx) error {
		version = tx.Version()
		return nil
	}))
	return version
}

// Events returns the events that a feed has ready, with values of any size.
func Events(t Tester, feed *drey.Feed) (events []drey.Event) {
	t.Helper()
	for ctx := Ended(); ; {
		event, err := feed.Next(ctx)
		if errors.Is(err, drey.ErrValueSize) {
			event.Value, err = io.ReadAll(Need(feed.Reader())(t))
		}
		if err != nil {
			WantError(t, err, context.Canceled)
			return events
		}
		events = append(events, event)
	}
}

// EventsAfter returns all the events that db has after a version.
func EventsAfter(t Tester, db *drey.DB, after uint64) []drey.Event {
	t.Helper()
	feed := Need(db.Feed(after))(t)
	defer feed.Close()
	return Events(t, feed)
}

// DescribeEvents spells events as "put a/b:key=value; 7", where a number follows the last
// of each commit and is its version.
func DescribeEvents(events []drey.Event) string {
	var words []string
	for _, e := range events {
		bucket := strings.Join(e.Bucket, "/")
		words = append(words, map[drey.ChangeKind]string{
			drey.KeyPut:        fmt.Sprintf("put %s:%s=%.20s", bucket, e.Key, e.Value),
			drey.KeyDeleted:    fmt.Sprintf("delete %s:%s", bucket, e.Key),
			drey.KeyExpired:    fmt.Sprintf("expire %s:%s", bucket, e.Key),
			drey.RangeDeleted:  fmt.Sprintf("delete %s:[%s,%s)", bucket, e.Range.Start, e.Range.End),
			drey.BucketCreated: "create " + bucket,
			drey.BucketDeleted: "drop " + bucket,
			drey.BucketMoved:   "move " + bucket + " to " + strings.Join(e.MovedTo, "/"),
			drey.SequenceSet:   fmt.Sprintf("sequence %s:%d", bucket, e.Sequence),
		}[e.Kind])
		if e.Last {
			words = append(words, fmt.Sprint(e.Version))
		}
	}
	return strings.Join(words, "; ")
}

// ApplyEvent does to a copy of a store what an event says was done to the original. It
// fails if the copy is not in a state in which that could have happened.
func ApplyEvent(t Tester, tx drey.Tx, e drey.Event) {
	t.Helper()
	find := func(path []string) drey.Bucket {
		b := tx.Root()
		for _, name := range path {
			b = Need(b.Bucket(name))(t)
		}
		return b
	}
	if e.Kind == drey.BucketCreated {
		parent, name := find(e.Bucket[:len(e.Bucket)-1]), e.Bucket[len(e.Bucket)-1]
		WantError(t, ErrorOf(parent.Bucket(name)), drey.ErrBucketNotFound)
		Need(parent.CreateBucket(name))(t)
		return
	}
	switch b, last := find(e.Bucket), len(e.Bucket)-1; e.Kind {
	case drey.KeyPut:
		Must(t, b.Put(e.Key, e.Value))
		if !e.Expiry.IsZero() {
			Must(t, b.Expire(e.Key, e.Expiry))
		}
	case drey.KeyDeleted, drey.KeyExpired:
		Must(t, b.Delete(e.Key))
	case drey.RangeDeleted:
		if len(e.Range.Start)+len(e.Range.End) == 0 {
			Must(t, b.Clear())
		} else {
			Must(t, b.DeleteRange(e.Range))
		}
	case drey.SequenceSet:
		Must(t, b.SetSequence(e.Sequence))
	case drey.BucketDeleted:
		Must(t, find(e.Bucket[:last]).DeleteBucket(e.Bucket[last]))
	case drey.BucketMoved:
		Must(t, find(e.Bucket[:last]).MoveBucket(e.Bucket[last], find(e.MovedTo[:len(e.MovedTo)-1])))
	default:
		t.Fatalf("an event has the kind %d", e.Kind)
	}
}
