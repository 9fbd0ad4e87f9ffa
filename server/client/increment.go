package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Increment adds delta to the integer that key holds as decimal text, and returns the
// sum. A missing key counts as zero, and one that exists keeps its expiry. Its refusals
// are ErrNotInteger and ErrOverflow of [github.com/dreydb/drey/collections].
func (c *Client) Increment(ctx context.Context, key []byte, delta int64) (int64, error) {
	return c.pool.increment(ctx, &dreyv1.IncrementRequest{Bucket: c.path, Key: key, Delta: delta})
}

// IncrementTTL is [Client.Increment], but a key that it creates lapses after ttl, which
// must be above zero. That counts events in a window of time.
func (c *Client) IncrementTTL(ctx context.Context, key []byte, delta int64, ttl time.Duration) (int64, error) {
	return c.pool.increment(ctx, &dreyv1.IncrementRequest{Bucket: c.path, Key: key, Delta: delta, Ttl: durationpb.New(ttl)})
}

func (p *pool) increment(ctx context.Context, request *dreyv1.IncrementRequest) (value int64, err error) {
	request.Id = p.takeLane()
	defer p.returnLane(request.Id)
	err = p.change(ctx, func(ctx context.Context, s *server, repeat bool, option grpc.CallOption) error {
		request.Id.Repeat = repeat
		response, err := s.data.Increment(ctx, request, option)
		value = response.GetValue()
		return err
	})
	return value, err
}
