package data

import (
	"context"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Lone is a store that is served by one machine. It holds only what clients
// wrote, so it cannot tell a repeated write from a new one.
type Lone struct{ *drey.DB }

var (
	errCannotTell = fault.New(codes.FailedPrecondition, dreyv1.Reason_REASON_CANNOT_TELL,
		"a server that runs alone cannot tell whether the first attempt was applied; read the key to find out")
	errAlone = status.Error(codes.FailedPrecondition, "this server runs alone; a member is started with --node and --peers")
)

// Write commits a checked transaction.
func (l Lone) Write(ctx context.Context, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	if txn.GetId().GetRepeat() {
		return false, errCannotTell
	}
	err = l.UpdateContext(ctx, func(tx drey.Tx) (err error) {
		succeeded, err = Writer{Tx: tx}.Apply(txn)
		return err
	})
	return succeeded, err
}

// Increment commits a checked increment.
func (l Lone) Increment(ctx context.Context, request *dreyv1.IncrementRequest) (value int64, err error) {
	if request.GetId().GetRepeat() {
		return 0, errCannotTell
	}
	err = l.UpdateContext(ctx, func(tx drey.Tx) (err error) {
		value, _, err = Writer{Tx: tx}.Increment(request)
		return err
	})
	return value, err
}

// CatchUp returns at once: the only copy is never behind.
func (Lone) CatchUp(context.Context, bool) (now time.Time, err error) { return time.Time{}, nil }

// AwaitExpiry returns at once, since keys lapse by this machine's clock.
func (Lone) AwaitExpiry(context.Context) error { return nil }

// Dump writes one snapshot to w. It only reads, and so works even once the store
// has stopped writing, unless that was a member's and has the private bucket.
func (l Lone) Dump(w io.Writer) error {
	return l.View(func(tx drey.Tx) error {
		if _, err := tx.Bucket(Private); err == nil {
			return Dump(l.DB, w, func() {})
		}
		_, err := tx.WriteTo(w)
		return err
	})
}

// WatchContext returns a context that never ends, since no commit can be missed.
func (Lone) WatchContext() context.Context { return context.Background() }

// Healthy is true while the server runs.
func (Lone) Healthy() bool { return true }

// Members lists nobody.
func (Lone) Members() *dreyv1.ListMembersResponse { return new(dreyv1.ListMembersResponse) }

// AddMember refuses.
func (Lone) AddMember(context.Context, *dreyv1.AddMemberRequest) error { return errAlone }

// RemoveMember refuses.
func (Lone) RemoveMember(context.Context, *dreyv1.RemoveMemberRequest) error { return errAlone }

// Compare refuses.
func (Lone) Compare(context.Context) (*dreyv1.CompareResponse, error) { return nil, errAlone }
