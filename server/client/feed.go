package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// SetHistory has the servers keep what each commit does for at least d, for [Client.Feed].
// It lasts until it is set again. Zero keeps none, and drops what there is.
func (c *Client) SetHistory(ctx context.Context, d time.Duration) error {
	return c.pool.change(ctx, func(ctx context.Context, s *server, _ bool, option grpc.CallOption) error {
		_, err := s.history.SetHistory(ctx, &dreyv1.SetHistoryRequest{Period: durationpb.New(d)}, option)
		return err
	})
}

// History says which commits the servers keep. It is the zero value if they keep none.
type History struct {
	Period time.Duration
	// A feed can start after any version from After to Version. One after Version has
	// every write that was made after the call which returned it.
	After, Version uint64
}

// History returns the setting of [Client.SetHistory], and where a feed can start.
func (c *Client) History(ctx context.Context) (History, error) {
	var response *dreyv1.GetHistoryResponse
	err := c.pool.retry(ctx, false, c.pool.atAny(func(ctx context.Context, s *server) (err error) {
		response, err = s.history.GetHistory(ctx, new(dreyv1.GetHistoryRequest))
		return err
	}))
	return History{response.GetPeriod().AsDuration(), response.GetAfter(), response.GetVersion()}, c.pool.explain(err)
}

// Feed reports all that commits do. It is safe for concurrent use.
type Feed struct{ events *inbox[*dreyv1.Event] }

// Feed follows every commit after a version, past and future, in the whole store whatever
// c's bucket is, until ctx ends or the feed is closed. If the commits that it needs are not
// kept, Feed or a later Next returns [drey.ErrHistoryGone].
//
// When its server goes, it resumes at another with no event missed or repeated. Like any
// call, it fails if it finds none for [Options.RetryFor]. A version means the same at every
// member, so a program that stores that of each event which is Last can resume after it.
func (c *Client) Feed(ctx context.Context, after uint64) (*Feed, error) {
	follower := &follower{pool: c.pool, after: after}
	events, err := subscribe(ctx, c.pool, follower.follow)
	if err != nil {
		return nil, err
	}
	return &Feed{events}, nil
}

// follower receives a feed, from one server after another.
type follower struct {
	pool *pool
	// after is the last commit that was delivered whole. Of the next, whose version is
	// partial, so many events were.
	after, partial uint64
	delivered      int
}

func (f *follower) follow(to *inbox[*dreyv1.Event]) error {
	for {
		accepted, err := f.followOne(to)
		// A server also ends the stream of a consumer that is slow, by its deadline.
		code := status.Code(err)
		if !accepted || code != codes.Unavailable && code != codes.DeadlineExceeded {
			return err
		}
		f.pool.askForSurvey()
		if !pause(to.open, minSurveyGap) {
			return err
		}
	}
}

// followOne delivers what one stream brings, and reports whether that got under way.
func (f *follower) followOne(to *inbox[*dreyv1.Event]) (accepted bool, err error) {
	open := func(ctx context.Context, s *server) (grpc.ServerStreamingClient[dreyv1.FeedResponse], error) {
		return s.history.Feed(ctx, &dreyv1.FeedRequest{After: f.after})
	}
	repeated := f.delivered
	for batch, err := range messages(to.open, f.pool, false, open) {
		if err != nil {
			return accepted, err
		}
		accepted = true
		to.start()
		events := batch.GetEvents()
		skipped := min(repeated, len(events))
		if skipped > 0 && events[0].GetVersion() != f.partial {
			return false, fmt.Errorf("client: %w: the rest of commit %d is no longer kept", drey.ErrHistoryGone, f.partial)
		}
		repeated -= skipped
		for _, event := range events[skipped:] {
			to.deliver(event)
			f.partial, f.delivered = event.GetVersion(), f.delivered+1
			if event.GetChange().GetLast() {
				f.after, f.delivered = event.GetVersion(), 0
			}
		}
	}
	return accepted, nil
}

// Next returns the next event, and waits for one until ctx ends.
//
// A put that does not fit in a message comes without its value, and with
// [drey.ErrValueSize]. The feed goes on after it.
func (f *Feed) Next(ctx context.Context) (drey.Event, error) {
	e, err := f.events.next(ctx)
	if err != nil {
		return drey.Event{}, err
	}
	event := drey.Event{
		Version: e.GetVersion(), Time: e.GetTime().AsTime().Local(), Bucket: data.Names(e.GetBucket()),
		Change: libraryChange(e.GetChange()), MovedTo: data.Names(e.GetMovedTo()), Sequence: e.GetSequence(),
	}
	if e.GetValueOmitted() {
		event.Value = nil
		return event, fmt.Errorf("client: the feed lacks the value of %.64q, which is too large for a message: %w", event.Key, drey.ErrValueSize)
	}
	return event, nil
}

// Close ends the feed. Like closing the client, it wakes Next with [drey.ErrClosed].
func (f *Feed) Close() { f.events.end(errClosed) }
