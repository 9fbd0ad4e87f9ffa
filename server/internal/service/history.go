package service

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

type history struct {
	dreyv1.UnimplementedHistoryServer
	backend Backend
	serving context.Context
}

func (h *history) SetHistory(ctx context.Context, request *dreyv1.SetHistoryRequest) (*dreyv1.SetHistoryResponse, error) {
	if err := data.CheckSetHistory(request); err != nil {
		return nil, err
	}
	return new(dreyv1.SetHistoryResponse), fault.Status(h.backend.SetHistory(ctx, request))
}

func (h *history) GetHistory(ctx context.Context, _ *dreyv1.GetHistoryRequest) (*dreyv1.GetHistoryResponse, error) {
	if _, err := h.backend.CatchUp(ctx, false); err != nil {
		return nil, fault.Status(err)
	}
	response, err := h.backend.History()
	return response, fault.Status(err)
}

var errInterrupted = fault.NotApplied("this server is stopping or out of touch; start the feed again after the last whole commit")

func (h *history) Feed(request *dreyv1.FeedRequest, stream grpc.ServerStreamingServer[dreyv1.FeedResponse]) error {
	// Catching up comes first, so that a version from another member is never ahead.
	if _, err := h.backend.CatchUp(stream.Context(), false); err != nil {
		return fault.Status(err)
	}
	feed, err := h.backend.Feed(request.GetAfter())
	if err != nil {
		return fault.Status(err)
	}
	defer feed.Close()

	// A member that is cut off would look merely quiet.
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	for _, cause := range []context.Context{h.backend.WatchContext(), h.serving} {
		defer context.AfterFunc(cause, func() { cancel(errInterrupted) })()
	}
	batches := eventBatcher{feed: feed}
	for batch := new(dreyv1.FeedResponse); ; {
		if err := stream.Send(batch); err != nil {
			return err
		}
		batch, err = batches.next(ctx)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return fault.Status(err)
		}
	}
}

// eventBatcher puts a feed's events in messages.
type eventBatcher struct {
	feed data.Feed
	// left is an event that did not fit in the last message.
	left *dreyv1.Event
}

// next waits for an event, and adds those after it that are ready and fit.
func (b *eventBatcher) next(ctx context.Context) (*dreyv1.FeedResponse, error) {
	event := b.left
	if event == nil {
		var err error
		event, err = b.feed.Next(ctx)
		if err != nil {
			return nil, err
		}
	}
	b.left = nil
	size := proto.Size(event) + rowOverheadBytes
	if size > data.MaxMessageBytes {
		event.Change.Value, event.ValueOmitted = nil, true
	}
	batch := &dreyv1.FeedResponse{Events: []*dreyv1.Event{event}}
	ended, end := context.WithCancel(ctx)
	end()
	for size < batchBytes {
		event, err := b.feed.Next(ended)
		if err != nil {
			break // None is ready, or the next call meets the failure again.
		}
		size += proto.Size(event) + rowOverheadBytes
		if size > batchBytes {
			b.left = event
		} else {
			batch.Events = append(batch.Events, event)
		}
	}
	return batch, nil
}
