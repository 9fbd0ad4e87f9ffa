package concurrent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// The commit leaves the log unsynced, and the refused Put ends while Close is
// putting that log away.
func TestCloseAfterAnUnsyncedCommitWhileAPutWaits(t *testing.T) {
	for range storetest.Rounds(30) {
		s := storetest.InMemory(t, drey.Options{})
		tx := s.MustBegin(drey.Write)
		storetest.Put(t, tx, "unsynced=1")
		tx.SkipSync()
		waiting := s.PutInBackground("waiting", "1")
		storetest.WantBlocked(t, "a second writer", waiting)
		storetest.Must(t, tx.Commit())
		storetest.Must(t, s.Close())

		want := "unsynced=1"
		if err := storetest.Receive(t, waiting); !errors.Is(err, drey.ErrClosed) {
			storetest.Must(t, err)
			want += " waiting=1"
		}
		s.Open()
		s.WantRows(want)
	}
}

// Close cancels the backup, and the caller's deadline passes before the backup notices.
func TestCallEndedByCloseAndThenByItsDeadlineIsNotCalledCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Tiny(t, drey.Options{})
		storetest.PutNumbered(t, s, 100, 50)
		s.MustCompact()
		waiting, release := s.HoldSyncs()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		backup := storetest.InBackground(func() error { return s.Backup(ctx, "/backup") })
		<-waiting
		closed := storetest.InBackground(s.Close)
		<-ctx.Done()
		release()
		storetest.Must(t, <-closed)
		if err := <-backup; !errors.Is(err, context.DeadlineExceeded) {
			storetest.WantError(t, err, drey.ErrClosed)
		}
	})
}
