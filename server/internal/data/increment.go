package data

import (
	"errors"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// The refusals of an increment, which depend on the data alone and change nothing.
var (
	ErrNotInteger = fault.New(codes.FailedPrecondition, dreyv1.Reason_REASON_NOT_INTEGER, "the key's value is not a 64-bit integer in decimal text")
	ErrOverflow   = fault.New(codes.FailedPrecondition, dreyv1.Reason_REASON_OVERFLOW, "the sum does not fit in a 64-bit integer")
)

// Increment runs a request that has passed [CheckIncrement], and returns the new
// number and whether the key was missing. After an error that is no refusal, tx must not commit.
func Increment(tx drey.Tx, request *dreyv1.IncrementRequest, at Moment) (value int64, created bool, err error) {
	bucket, exists, err := lookUp(tx, request.GetBucket(), request.GetKey(), at)
	if err != nil {
		return 0, false, err
	}
	if !exists {
		first := strconv.AppendInt(nil, request.GetDelta(), 10)
		return request.GetDelta(), true, put(tx, &dreyv1.PutRequest{Bucket: request.GetBucket(), Key: request.GetKey(), Value: first, Ttl: request.GetTtl()}, at)
	}
	value, err = collections.Increment(bucket, request.GetKey(), request.GetDelta())
	switch {
	case errors.Is(err, collections.ErrNotInteger), errors.Is(err, drey.ErrValueSize):
		return 0, false, ErrNotInteger
	case errors.Is(err, collections.ErrOverflow):
		return 0, false, ErrOverflow
	}
	return value, false, err
}
