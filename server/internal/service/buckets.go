package service

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func (s *store) Count(ctx context.Context, request *dreyv1.CountRequest) (*dreyv1.CountResponse, error) {
	if err := data.CheckRange(request.GetBucket(), request.GetRange()); err != nil {
		return nil, err
	}
	response, keys := new(dreyv1.CountResponse), data.Range(request.GetRange())
	r := bucketReading{path: request.GetBucket()}
	if request.GetEstimate() {
		r.run = func(bucket drey.Bucket) error {
			extent, err := bucket.Estimate(keys)
			response.Keys, response.Bytes = extent.Keys, extent.Bytes
			return err
		}
	} else {
		r.keys = func(bucket drey.Bucket) iter.Seq[[]byte] { return bucket.Keys(keys) }
		r.run = func(bucket drey.Bucket) (err error) {
			response.Keys, err = bucket.Count(keys)
			return err
		}
	}
	return response, s.view(ctx, request.GetStale(), r)
}

func (s *store) ListBuckets(request *dreyv1.ListBucketsRequest, stream grpc.ServerStreamingServer[dreyv1.ListBucketsResponse]) error {
	if err := data.CheckRange(request.GetBucket(), nil); err != nil {
		return err
	}
	list := func(parent drey.Bucket) error {
		// The names are lent, which is safe since Send encodes them before it returns.
		batch, size := new(dreyv1.ListBucketsResponse), 0
		for children := parent.Buckets(); children.Next(); {
			name := children.Key()
			if len(request.GetBucket()) == 0 && string(name) == data.Private {
				continue
			}
			if size >= batchBytes {
				if err := stream.Send(batch); err != nil {
					return err
				}
				batch, size = new(dreyv1.ListBucketsResponse), 0
			}
			batch.Names, size = append(batch.Names, name), size+len(name)+rowOverheadBytes
		}
		if size == 0 {
			return nil
		}
		return stream.Send(batch)
	}
	return s.view(stream.Context(), request.GetStale(), bucketReading{path: request.GetBucket(), run: list})
}
