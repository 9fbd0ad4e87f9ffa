// Package fault makes and reads the gRPC statuses that dreyd fails with.
package fault

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/shortage"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// New returns a status that carries a reason.
func New(code codes.Code, reason dreyv1.Reason, message string) error {
	plain := status.New(code, message)
	detailed, err := plain.WithDetails(&dreyv1.ErrorDetail{Reason: reason})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// Reason returns the reason that err carries, if any.
func Reason(err error) dreyv1.Reason {
	for _, detail := range status.Convert(err).Details() {
		if detail, ok := detail.(*dreyv1.ErrorDetail); ok {
			return detail.GetReason()
		}
	}
	return dreyv1.Reason_REASON_UNSPECIFIED
}

// NotApplied says that a call changed nothing, and may work if it is made again.
func NotApplied(message string) error {
	return New(codes.Unavailable, dreyv1.Reason_REASON_NOT_APPLIED, message)
}

// IsNotApplied reports whether err is from [NotApplied].
func IsNotApplied(err error) bool { return Reason(err) == dreyv1.Reason_REASON_NOT_APPLIED }

var errKeyNotFound = status.Error(codes.NotFound, drey.ErrNotFound.Error())

// Status turns an error of the store or of a context into a status.
func Status(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, drey.ErrNotFound):
		return errKeyNotFound
	case errors.Is(err, drey.ErrBucketNotFound):
		return New(codes.NotFound, dreyv1.Reason_REASON_BUCKET_NOT_FOUND, err.Error())
	case errors.Is(err, drey.ErrValueSize):
		return New(codes.ResourceExhausted, dreyv1.Reason_REASON_VALUE_SIZE, "a value is over 1 GiB, and the server sends at most 64 MiB; Backup includes it")
	case errors.Is(err, drey.ErrLagged):
		return New(codes.Aborted, dreyv1.Reason_REASON_LAGGED, err.Error())
	case errors.Is(err, drey.ErrHistoryGone):
		return New(codes.OutOfRange, dreyv1.Reason_REASON_HISTORY_GONE, err.Error())
	case errors.Is(err, drey.ErrNoSpace):
		return New(codes.ResourceExhausted, dreyv1.Reason_REASON_NO_SPACE, err.Error())
	case errors.Is(err, drey.ErrCorrupt):
		return status.Error(codes.DataLoss, err.Error())
	case errors.Is(err, drey.ErrClosed), shortage.Is(err):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	if known, ok := status.FromError(err); ok {
		return known.Err()
	}
	return status.Error(codes.Internal, err.Error())
}
