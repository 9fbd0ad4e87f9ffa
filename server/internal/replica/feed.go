package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// History describes the commits that are kept.
func (r *Replica) History() (*dreyv1.GetHistoryResponse, error) {
	state := r.State()
	response := &dreyv1.GetHistoryResponse{Period: durationpb.New(state.history.period)}
	if state.history.period > 0 {
		response.Version = state.version()
	}
	if !state.history.whole {
		response.After = state.history.after
	}
	return response, nil
}

// Feed follows the commits after a version.
func (r *Replica) Feed(after uint64) (data.Feed, error) {
	kept, err := r.History()
	if err == nil {
		err = data.CheckFeed(after, kept)
	}
	if err != nil {
		return nil, err
	}
	if h := r.State().history; after == 0 && h.whole {
		after = h.after
	}
	f := &feed{replica: r, after: after, unread: commitsAfter(after)}
	return f, r.View(f.read)
}

// feed pins the store only while it reads, so a slow one holds nothing but its last read.
type feed struct {
	replica *Replica
	// after is the last commit that has been read whole, and unread the rows to come.
	after  uint64
	unread drey.Range
	// index is how much of the log the last read saw.
	index  uint64
	events []*dreyv1.Event
}

func (f *feed) Next(ctx context.Context) (*dreyv1.Event, error) {
	for len(f.events) == 0 {
		err := f.replica.View(f.read)
		if err == nil && len(f.events) == 0 {
			err = f.replica.Await(ctx, f.index+1)
		}
		if err != nil && len(f.events) == 0 { // Otherwise the failure is met again after them.
			return nil, err
		}
	}
	event := f.events[0]
	f.events[0], f.events = nil, f.events[1:]
	return event, nil
}

// read adds the next few parts of commits to events.
func (f *feed) read(tx drey.Tx) error {
	var state State
	if err := state.load(tx); err != nil {
		return err
	}
	switch h := state.history; {
	case h.period == 0:
		return data.ErrNoHistory
	case f.after < h.after:
		return fmt.Errorf("%w: the feed is at version %d, and only the commits after %d are kept", drey.ErrHistoryGone, f.after, h.after)
	}
	private, err := tx.Bucket(data.Private)
	if err != nil {
		return err
	}
	f.index = state.Index
	bytes := 0
	for key, stored := range private.Scan(f.unread) {
		var part dreyv1.FeedResponse
		if err := proto.Unmarshal(stored, &part); err != nil {
			return err
		}
		version, at := parseHistoryKey(key)
		committed := timestamppb.New(time.Unix(0, at))
		for _, event := range part.GetEvents() {
			event.Version, event.Time = version, committed
			if event.GetChange().GetLast() {
				f.after = version
			}
		}
		f.events, f.unread.Start = append(f.events, part.GetEvents()...), slices.Concat(key, []byte{0})
		bytes += len(stored)
		if bytes >= partBytes {
			break
		}
	}
	return nil
}

func (*feed) Close() {}
