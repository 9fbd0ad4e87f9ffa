package concurrent

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func (r *racer) setHistory() error {
	return r.unlessReadOnly(r.SetHistory(storetest.OneOf(r.random, 0, 0, 10*time.Millisecond, time.Hour)))
}

func (r *racer) openFeed() error {
	var after uint64
	if err := r.View(func(tx drey.Tx) error { after = tx.Version(); return nil }); err != nil {
		return err
	}
	feed, err := r.Feed(after - min(after, r.random.Uint64N(3)))
	if old := r.feed.Swap(feed); old != nil {
		old.Close()
	}
	return except(err, true, drey.ErrHistoryGone)
}

// anyFeed returns the feed of some racer, who may be using it too, or nil.
func (r *racer) anyFeed() *drey.Feed { return storetest.OneOf(r.random, r.racers...).feed.Load() }

func (r *racer) readEvents() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	for feed := r.anyFeed(); feed != nil && ctx.Err() == nil; {
		event, err := feed.Next(ctx)
		switch {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, drey.ErrHistoryGone), errors.Is(err, drey.ErrClosed):
			return nil
		case errors.Is(err, drey.ErrValueSize):
		case err != nil || checkChange(event.Change) != nil:
			return errors.Join(err, checkChange(event.Change))
		}
	}
	return nil
}

func (r *racer) readFedValue() error {
	feed := r.anyFeed()
	if feed == nil {
		return nil
	}
	value, err := feed.Reader()
	if err == nil {
		_, err = io.Copy(io.Discard, value)
	} else if strings.Contains(err.Error(), "only for after") {
		return nil
	}
	return except(except(err, true, drey.ErrClosed), true, drey.ErrHistoryGone)
}

func (r *racer) closeFeed() error {
	if feed := r.anyFeed(); feed != nil {
		feed.Close()
	}
	return nil
}

func (r *racer) wantNoSpans() error {
	return storetest.Unless(r.RestoreSpans() == nil, errors.New("a store that is no backup has spans to restore"))
}
