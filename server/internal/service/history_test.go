package service

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// refusingStream ends a feed at its first message, which says that it was accepted.
type refusingStream struct{ grpc.ServerStream }

func (refusingStream) Context() context.Context { return context.Background() }

func (refusingStream) Send(*dreyv1.FeedResponse) error {
	return status.Error(codes.Canceled, "accepted")
}

// openRestored returns a store that was taken back from version 2 to version 1.
func openRestored(t *testing.T) *drey.DB {
	t.Helper()
	backup, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	original, err := drey.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		original.SetHistory(time.Hour), original.Put([]byte("kept"), nil), original.Put([]byte("undone"), nil),
		original.Backup(t.Context(), backup), original.Close(),
		drey.RestoreBackup(t.Context(), backup, restored, drey.Point{Version: 1}, nil))
	if err != nil {
		t.Fatal(err)
	}
	db, err := drey.Open(restored, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestAFeedFromBeyondARestoreFindsItsHistoryGone(t *testing.T) {
	h := history{backend: data.Lone{DB: openRestored(t)}, serving: t.Context()}
	for after, want := range map[uint64]codes.Code{1: codes.Canceled, 2: codes.OutOfRange, 1 << 62: codes.InvalidArgument} {
		if err := h.Feed(&dreyv1.FeedRequest{After: after}, refusingStream{}); status.Code(err) != want {
			t.Errorf("a feed after version %d gave %v, want the code %v", after, err, want)
		}
	}
}
