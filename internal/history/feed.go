package history

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/watch"
)

// readBytes is about how much a feed reads ahead.
const readBytes = 32 << 10

// Feed gives the events of a store's history, and then those of each new commit. It pins
// the store only while it reads. It is safe for concurrent use.
type Feed struct {
	keeper *Keeper
	closed chan struct{}
	close  sync.Once

	mu     sync.Mutex
	reader Reader
	// events is what the reader has read, of which the first few are given.
	events []Event
	given  int
	// tooLarge is the last event that was given, if that lacked its value.
	tooLarge *Event
}

// Feed returns a feed of the commits after a version.
func (k *Keeper) Feed(ctx context.Context, after uint64) (*Feed, error) {
	f := &Feed{keeper: k, closed: make(chan struct{}), reader: Reader{After: after}}
	k.countFeed(1)
	if err := f.start(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Feed) start(ctx context.Context) error {
	k, after := f.keeper, f.reader.After
	// A follower's present is always a little behind, so it may start wherever there are rows.
	if k.config.Role != Follower && k.store.Setting().Period == 0 {
		err := f.checkStart(func(in *snapshot.Snapshot) error {
			if after < in.Commits.Last {
				return fmt.Errorf("%w: the store keeps none, so a feed can start only after its present version, %d; see SetHistory", ErrGone, in.Commits.Last)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := k.store.CatchUp(ctx); err != nil { // since the setting may have changed too
		return err
	}
	if err := k.record(ctx); err != nil {
		return err
	}
	if err := k.store.CatchUp(ctx); err != nil {
		return err
	}
	return f.checkStart(func(in *snapshot.Snapshot) error {
		probe := f.reader
		_, err := probe.Read(nil, in, 1)
		return err
	})
}

// checkStart refuses a feed that starts in the future, and asks check about any other.
func (f *Feed) checkStart(check func(*snapshot.Snapshot) error) error {
	return f.keeper.store.ReadDurable(func(in *snapshot.Snapshot) error {
		switch after, last := f.reader.After, in.Commits.Last; {
		case after <= last:
			return check(in)
		case after < in.Commits.Floor:
			return errSkipped(last, after)
		default:
			return fmt.Errorf("drey: a feed cannot start after version %d, since the store is only at %d", after, last)
		}
	})
}

// Next returns the next event, and waits for one if need be. After an error it is where
// it was, unless that is blob.ErrValueSize, which comes with its event.
func (f *Feed) Next(ctx context.Context) (Event, error) {
	store := f.keeper.store
	for {
		if event, ok, err := f.poll(); ok || err != nil {
			return event, err
		}
		// Asking for the channel costs the next commit a little, so it is done only now.
		changed, stopped := store.Changed(), store.Stopped()
		if event, ok, err := f.poll(); ok || err != nil {
			return event, err
		}
		if stopped != nil {
			return Event{}, stopped
		}
		select {
		case <-changed:
		case <-f.closed:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

func (f *Feed) isClosed() bool {
	select {
	case <-f.closed:
		return true
	default:
		return f.keeper.store.Closing()
	}
}

func (f *Feed) poll() (event Event, ok bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isClosed() {
		return Event{}, false, watch.ErrClosed
	}
	f.tooLarge = nil
	if f.given == len(f.events) {
		f.events, f.given = f.events[:0], 0
		err := f.keeper.store.ReadDurable(func(in *snapshot.Snapshot) (err error) {
			f.events, err = f.reader.Read(f.events, in, readBytes)
			return err
		})
		if len(f.events) == 0 { // or else the failure is met again after them
			return Event{}, false, err
		}
	}
	event = f.events[f.given]
	if event.apart {
		err = f.withValue(&event, func(in *snapshot.Snapshot, r *row.Row) (err error) {
			event.Value, err = in.Value(r)
			return err
		})
	}
	switch {
	case errors.Is(err, blob.ErrValueSize):
		lacking := event
		f.tooLarge = &lacking
		err = fmt.Errorf("%w: the feed has come to a larger one, of key %.64q; read it with Feed.Reader", blob.ErrValueSize, event.Key)
	case err != nil:
		return Event{}, false, err
	}
	f.events[f.given] = Event{}
	f.given++
	return event, true, err
}

// withValue needs no sync, since the event was durable when it was read.
func (f *Feed) withValue(e *Event, use func(*snapshot.Snapshot, *row.Row) error) error {
	return f.keeper.store.ReadOpen(func(in *snapshot.Snapshot) error {
		return e.WithValue(in, func(r *row.Row) error { return use(in, r) })
	})
}

// Close ends the feed, and wakes Next with watch.ErrClosed.
func (f *Feed) Close() {
	f.close.Do(func() {
		close(f.closed)
		f.keeper.countFeed(-1)
	})
}
