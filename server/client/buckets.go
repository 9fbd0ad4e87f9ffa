package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Buckets yields the names of the bucket's children, in order, from one snapshot. A
// failure, such as [drey.ErrBucketNotFound], is yielded last.
func (c *Client) Buckets(ctx context.Context) iter.Seq2[string, error] {
	open := func(ctx context.Context, s *server) (grpc.ServerStreamingClient[dreyv1.ListBucketsResponse], error) {
		return s.data.ListBuckets(ctx, &dreyv1.ListBucketsRequest{Bucket: c.path, Stale: c.stale})
	}
	return func(yield func(string, error) bool) {
		for batch, err := range messages(ctx, c.pool, c.stale, open) {
			if err != nil {
				yield("", err)
				return
			}
			for _, name := range batch.GetNames() {
				if !yield(string(name), nil) {
					return
				}
			}
		}
	}
}

// Count is [drey.Bucket.Count]. A missing bucket gives [drey.ErrBucketNotFound].
func (c *Client) Count(ctx context.Context, r drey.Range) (int64, error) {
	extent, err := c.count(ctx, r, false)
	return extent.Keys, err
}

// Estimate is [drey.Bucket.Estimate]. A missing bucket gives [drey.ErrBucketNotFound].
func (c *Client) Estimate(ctx context.Context, r drey.Range) (drey.Extent, error) {
	return c.count(ctx, r, true)
}

func (c *Client) count(ctx context.Context, r drey.Range, estimate bool) (drey.Extent, error) {
	request := &dreyv1.CountRequest{Bucket: c.path, Range: wireRange(r), Stale: c.stale, Estimate: estimate}
	var response *dreyv1.CountResponse
	err := c.pool.retry(ctx, c.stale, c.pool.atAny(func(ctx context.Context, s *server) (err error) {
		response, err = s.data.Count(ctx, request)
		return err
	}))
	return drey.Extent{Keys: response.GetKeys(), Bytes: response.GetBytes()}, c.pool.explain(err)
}
