package service

import (
	"context"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/guard"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// getter reads keys for one call, and charges the call for the values that it copies.
type getter struct {
	ctx                    context.Context
	omitValues, withExpiry bool
	valueBytes             int
}

var errTooManyValues = status.Error(codes.ResourceExhausted, "the values come to over 64 MiB, which is more than a message holds; ask for fewer keys")

func (g *getter) get(bucket drey.Bucket, key []byte, into *dreyv1.LookupResult) error {
	if g.withExpiry || g.omitValues {
		expiry, err := bucket.Expiry(key)
		if g.withExpiry {
			into.Expiry = data.Timestamp(expiry)
		}
		if err != nil || g.omitValues {
			return err
		}
	}
	// A reader gives the size first, so nothing is read of a value that is refused.
	value, err := bucket.Reader(key)
	if err == nil {
		err = checkReadable(key, value.Size())
	}
	if err != nil {
		return err
	}
	size := int(value.Size())
	g.valueBytes += size
	if g.valueBytes > data.MaxValueBytes {
		return errTooManyValues
	}
	if err := guard.Reserve(g.ctx, size); err != nil {
		return err
	}
	into.Value = make([]byte, size)
	_, err = io.ReadFull(value, into.Value)
	return err
}

func (s *store) Get(ctx context.Context, request *dreyv1.GetRequest) (*dreyv1.GetResponse, error) {
	if err := data.CheckKey(request.GetBucket(), request.GetKey()); err != nil {
		return nil, err
	}
	g := getter{ctx: ctx, omitValues: request.GetOmitValue(), withExpiry: request.GetWithExpiry()}
	var result dreyv1.LookupResult
	key := func(drey.Bucket) iter.Seq[[]byte] { return func(yield func([]byte) bool) { yield(request.GetKey()) } }
	get := func(bucket drey.Bucket) error { return g.get(bucket, request.GetKey(), &result) }
	err := s.view(ctx, request.GetStale(), bucketReading{path: request.GetBucket(), keys: key, run: get})
	return &dreyv1.GetResponse{Value: result.GetValue(), Expiry: result.GetExpiry()}, err
}

func (s *store) GetMany(ctx context.Context, request *dreyv1.GetManyRequest) (*dreyv1.GetManyResponse, error) {
	for _, lookup := range request.GetLookups() {
		if err := data.CheckKey(lookup.GetBucket(), lookup.GetKey()); err != nil {
			return nil, err
		}
	}
	r := &manyReading{lookups: request.GetLookups(), getter: getter{ctx: ctx, omitValues: request.GetOmitValues(), withExpiry: request.GetWithExpiry()}}
	err := s.view(ctx, request.GetStale(), r)
	return &dreyv1.GetManyResponse{Results: r.results}, err
}

// manyReading is a read of keys in any buckets.
type manyReading struct {
	getter
	lookups []*dreyv1.Lookup
	results []*dreyv1.LookupResult
}

func (r *manyReading) mayBeOverdue(tx drey.Tx, now time.Time) bool {
	for _, lookup := range r.lookups {
		if bucket, err := data.Find(tx, lookup.GetBucket()); err == nil && isOverdue(bucket, lookup.GetKey(), now) {
			return true
		}
	}
	return false
}

func (r *manyReading) read(tx drey.Tx) error {
	for _, lookup := range r.lookups {
		result := new(dreyv1.LookupResult)
		bucket, err := data.Find(tx, lookup.GetBucket())
		if err == nil {
			err = r.get(bucket, lookup.GetKey(), result)
		}
		if err != nil && !data.IsMissing(err) {
			return err
		}
		result.Found = err == nil
		r.results = append(r.results, result)
	}
	return nil
}
