package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// ErrOutcomeUnknown means that a write may have been applied, or may yet be.
var ErrOutcomeUnknown = errors.New("client: the write may or may not have been applied")

var errClosed = fmt.Errorf("client: %w", drey.ErrClosed)

// failure is a status, and the errors of other packages that it amounts to.
type failure struct {
	status *status.Status
	is     []error
}

func (f failure) Error() string {
	return fmt.Sprintf("client: %s (%s)", f.status.Message(), f.status.Code())
}

func (f failure) GRPCStatus() *status.Status { return f.status }
func (f failure) Unwrap() []error            { return f.is }

var (
	codeErrors = map[codes.Code][]error{
		codes.Canceled:         {context.Canceled},
		codes.DeadlineExceeded: {context.DeadlineExceeded},
		codes.DataLoss:         {drey.ErrCorrupt},
		codes.Unimplemented:    {errors.ErrUnsupported},
	}
	reasonErrors = map[dreyv1.Reason][]error{
		dreyv1.Reason_REASON_BUCKET_NOT_FOUND: {drey.ErrBucketNotFound, drey.ErrNotFound},
		dreyv1.Reason_REASON_LAGGED:           {drey.ErrLagged},
		dreyv1.Reason_REASON_HISTORY_GONE:     {drey.ErrHistoryGone},
		dreyv1.Reason_REASON_NO_SPACE:         {drey.ErrNoSpace},
		dreyv1.Reason_REASON_KEY_SIZE:         {drey.ErrKeySize},
		dreyv1.Reason_REASON_VALUE_SIZE:       {drey.ErrValueSize},
		dreyv1.Reason_REASON_NOT_INTEGER:      {collections.ErrNotInteger},
		dreyv1.Reason_REASON_OVERFLOW:         {collections.ErrOverflow},
		dreyv1.Reason_REASON_NOT_UPGRADED:     {errors.ErrUnsupported},
	}
)

// explain turns the error of a gRPC call into one for the user.
func (p *pool) explain(err error) error {
	if err == nil {
		return nil
	}
	if p.open.Err() != nil {
		return errClosed
	}
	s := status.Convert(err)
	if is, ok := reasonErrors[fault.Reason(err)]; ok {
		return failure{s, is}
	}
	return failure{s, codeErrors[s.Code()]}
}

// refused reports whether an error says for sure that a write was not applied.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented,
		codes.FailedPrecondition, codes.NotFound, codes.AlreadyExists:
		return true
	case codes.ResourceExhausted:
		return fault.Reason(err) != dreyv1.Reason_REASON_NO_SPACE // which a sync may have met
	}
	return fault.IsNotApplied(err)
}
