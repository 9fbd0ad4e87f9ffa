package data

import (
	"cmp"
	"errors"
	"strconv"

	"google.golang.org/grpc/codes"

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
// number and whether the key was missing. After an error that is no refusal, w.Tx must
// not commit.
func (w Writer) Increment(request *dreyv1.IncrementRequest) (sum int64, created bool, err error) {
	path, key, delta := request.GetBucket(), request.GetKey(), request.GetDelta()
	bucket, exists, err := w.lookUp(path, key)
	if err != nil {
		return 0, false, err
	}
	if !exists {
		return delta, true, w.put(&dreyv1.PutRequest{Bucket: path, Key: key, Value: strconv.AppendInt(nil, delta, 10), Ttl: request.GetTtl()})
	}
	const maxDigits = 64 // which leaves room for leading zeros
	if size, err := sizeOf(bucket, key); err != nil || size > maxDigits {
		return 0, false, cmp.Or(err, ErrNotInteger)
	}
	err = w.changeKey(path, bucket, key, func() (value []byte, err error) {
		sum, err = collections.Increment(bucket, key, delta)
		return strconv.AppendInt(nil, sum, 10), err
	})
	switch {
	case errors.Is(err, collections.ErrNotInteger):
		return 0, false, ErrNotInteger
	case errors.Is(err, collections.ErrOverflow):
		return 0, false, ErrOverflow
	}
	return sum, false, err
}
