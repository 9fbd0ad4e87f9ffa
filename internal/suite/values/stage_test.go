package values

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestEverySizeComesBack(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		sizes := []int{0, 1, piece, piece + 1, 400, 401, 2 * piece, 2*piece + 1, 4 * piece, whole, whole + 1, 3 * whole}
		for _, size := range sizes {
			staged := storetest.Need(s.Stage(t.Context(), iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(mixed(size, size))))))(t)
			s.MustUpdate(func(tx drey.Tx) {
				storetest.Must(t, tx.PutStaged(fmt.Append(nil, "staged", size), staged))
				storetest.Must(t, tx.Put(fmt.Append(nil, "put", size), mixed(size, min(size, whole))))
				storetest.WantEqual(t, "own write", string(storetest.Need(storetest.ReadAll(tx.Root(), fmt.Append(nil, "staged", size)))(t)), string(mixed(size, size)))
			})
		}
		for _, change := range []func(){func() {}, s.Reopen, s.MustCompact} {
			change()
			for _, size := range sizes {
				storetest.WantStreamed(t, s.DB, fmt.Sprint("staged", size), mixed(size, size))
				storetest.WantStreamed(t, s.DB, fmt.Sprint("put", size), mixed(size, min(size, whole)))
				if size <= whole {
					storetest.WantValue(t, s, fmt.Sprint("staged", size), string(mixed(size, size)))
				}
			}
		}
	})
}

func TestCommitsGoOnWhileAValueIsStaged(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	staged := storetest.Need(s.Stage(t.Context(), hugeAndThen(func([]byte) (int, error) {
		if err := s.Put([]byte("meanwhile"), mixed(2, whole)); err != nil {
			return 0, err
		}
		if err := s.Compact(context.Background()); err != nil {
			return 0, err
		}
		return 0, io.EOF
	})))(t)
	s.MustCompact()
	created := s.Disk.ValueFilesCreated.Load()
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.PutStaged(key, staged)) })
	s.MustCompact()
	storetest.WantEqual(t, "value files made to commit and settle", s.Disk.ValueFilesCreated.Load()-created, 0)
	storetest.WantStreamed(t, s.DB, "key", huge)
}

func TestStagingGivesWayToTheSyncOfACommit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		disk, synced := faulty.New(faulty.Options{}), make(chan struct{})
		s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, enginetest.SmallValues)
		storetest.Put(t, s, "a=1 b=2")
		disk.SetHook(func(op faulty.Op) error {
			if op.Kind == faulty.Sync && strings.HasSuffix(op.Path, ".log") {
				<-synced
			}
			return nil
		})
		commit := storetest.InBackground(func() error { return s.Put(key, nil) })
		synctest.Wait()
		staging := storetest.InBackground(func() error { return storetest.ErrorOf(s.Stage(t.Context(), bytes.NewReader(huge))) })
		synctest.Wait()
		written := s.FileBytes(".values")
		close(synced)
		storetest.Must(t, errors.Join(<-commit, <-staging))
		storetest.WantEqual(t, "bytes staged during the sync", written, 0)
	})
}

func TestStagedValueOutlastsRollbackAndConflict(t *testing.T) {
	t.Parallel()
	for _, value := range [][]byte{huge, []byte("small")} {
		s := open(t, drey.Options{})
		staged := storetest.Stage(t, s.DB, value)
		err := s.Update(func(tx drey.Tx) error {
			storetest.Must(t, tx.PutStaged(key, staged))
			s.Spill(tx)
			return storetest.ErrGiveUp
		})
		storetest.WantError(t, err, storetest.ErrGiveUp)
		s.MustCompact()
		attempts := 0
		storetest.Must(t, s.Optimistic(func(tx drey.Tx) error {
			storetest.Need(tx.Has([]byte("contended")))(t)
			if attempts++; attempts < 3 {
				storetest.Must(t, s.Put([]byte("contended"), nil))
				s.MustCompact()
			}
			return tx.PutStaged(key, staged)
		}))
		storetest.WantEqual(t, "attempts", attempts, 3)
		staged.Discard()
		s.Reopen()
		storetest.WantStreamed(t, s.DB, "key", value)
	}
}

func TestValuePutTwiceLastsAsLongAsEitherKey(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	staged, other := storetest.Stage(t, s.DB, huge), s.MustBegin(drey.Optimistic)
	storetest.Must(t, other.PutStaged([]byte("c"), staged))
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, tx.PutStaged([]byte("a"), staged))
		storetest.Must(t, tx.PutStaged([]byte("b"), staged))
		staged.Discard() // too late to matter
	})
	storetest.Must(t, s.Delete([]byte("a")))
	s.MustCompact()
	storetest.WantStreamed(t, s.DB, "b", huge)
	storetest.Must(t, s.Delete([]byte("b")))
	s.MustCompact()
	storetest.Must(t, other.Commit())
	s.Reopen()
	storetest.WantStreamed(t, s.DB, "c", huge)
	storetest.Must(t, s.Delete([]byte("c")))
	s.MustCompact()
	wantValueFiles(t, s, 0)
}

func TestValueThatCannotBePutIsRefused(t *testing.T) {
	t.Parallel()
	for _, value := range [][]byte{huge, []byte("small")} {
		s := open(t, drey.Options{})
		beforeClose := storetest.Stage(t, s.DB, value)
		storetest.Must(t, s.Close())
		wantValueFiles(t, s, 0)
		beforeClose.Discard()
		_, err := s.Stage(t.Context(), bytes.NewReader(value))
		storetest.WantError(t, err, drey.ErrClosed)
		s.Open()

		discarded, committed := storetest.Stage(t, s.DB, value), storetest.Stage(t, s.DB, value)
		discarded.Discard()
		discarded.Discard()
		s.MustView(func(tx drey.Tx) { storetest.WantError(t, tx.PutStaged(key, committed), drey.ErrReadOnly) })
		s.MustUpdate(func(tx drey.Tx) {
			storetest.WantError(t, tx.PutStaged(nil, committed), drey.ErrKeySize)
			storetest.Must(t, tx.PutStaged(key, committed))
		})
		foreign := storetest.Stage(t, open(t, drey.Options{}).DB, value)
		s.MustUpdate(func(tx drey.Tx) {
			for staged, mention := range map[*drey.Staged]string{
				beforeClose: "not staged in this store", foreign: "not staged in this store", nil: "not staged", new(drey.Staged): "not staged",
				discarded: "discarded", committed: "committed",
			} {
				storetest.WantMention(t, tx.PutStaged([]byte("refused"), staged), mention)
			}
			storetest.Put(t, tx, "after=1")
		})
		(*drey.Staged)(nil).Discard()
		new(drey.Staged).Discard()
		storetest.WantMissing(t, s, "refused")
		storetest.WantValue(t, s, "after", "1")
		storetest.WantStreamed(t, s.DB, "key", value)
	}
}

func TestReadOnlyStoreStagesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	s.Options.ReadOnly = true
	s.Reopen()
	storetest.WantError(t, storetest.ErrorOf(s.Stage(t.Context(), bytes.NewReader(nil))), drey.ErrReadOnly)
}

func TestFailedStageLeavesNothing(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	wrappedEOF := fmt.Errorf("the connection broke: %w", io.EOF)
	for _, want := range []error{storetest.ErrGiveUp, io.ErrUnexpectedEOF, wrappedEOF} {
		for _, from := range []io.Reader{iotest.ErrReader(want), hugeAndThen(iotest.ErrReader(want).Read)} {
			storetest.WantError(t, storetest.ErrorOf(s.Stage(t.Context(), from)), want)
		}
	}
	stuck := hugeAndThen(func([]byte) (int, error) { return 0, nil })
	storetest.WantError(t, storetest.ErrorOf(s.Stage(t.Context(), stuck)), io.ErrNoProgress)
	storetest.WantMention(t, storetest.ErrorOf(s.Stage(t.Context(), nil)), "nil")
	storetest.WantError(t, storetest.ErrorOf(s.Stage(storetest.Ended(), bytes.NewReader(huge))), context.Canceled)

	ctx, cancel := context.WithCancel(t.Context())
	endless := hugeAndThen(func(p []byte) (int, error) { cancel(); return 1, nil })
	storetest.WantError(t, storetest.ErrorOf(s.Stage(ctx, endless)), context.Canceled)

	panics := hugeAndThen(func([]byte) (int, error) { panic(storetest.ErrGiveUp) })
	storetest.WantError(t, storetest.PanicOf(func() { _, _ = s.Stage(t.Context(), panics) }), storetest.ErrGiveUp)

	wantValueFiles(t, s, 0)
	s.PutStaged("key", huge)
}

func TestBlockedReaderHoldsUpNothing(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := open(t, drey.Options{})
		never, unblock := io.Pipe()
		defer unblock.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		storetest.WantError(t, storetest.ErrorOf(s.Stage(ctx, hugeAndThen(never.Read))), context.DeadlineExceeded)

		staging := storetest.InBackground(func() error { return storetest.ErrorOf(s.Stage(t.Context(), hugeAndThen(never.Read))) })
		synctest.Wait()
		wantValueFiles(t, s, 1)
		storetest.Must(t, s.Close())
		storetest.WantError(t, <-staging, drey.ErrClosed)
		wantValueFiles(t, s, 0)
	})
}

// The store was closed before, and has had no commit, so only Stage can have told
// the next Open that there is something to clear up.
func TestOpenAfterACrashRemovesWhatWasStaged(t *testing.T) {
	t.Parallel()
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, enginetest.SmallValues)
	var images []*faulty.Disk
	storetest.Need(s.Stage(t.Context(), hugeAndThen(func([]byte) (int, error) {
		images = append(images, disk.KillImage())
		return 0, io.EOF
	})))(t)
	for _, image := range append(images, disk.KillImage(), disk.CrashImage(1), disk.CrashImage(2)) {
		wantValueFiles(t, storetest.On(t, image, drey.Options{}, enginetest.Tiny), 0)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	const capacity = 4 << 20
	for _, quota := range []bool{false, true} {
		disk := faulty.New(faulty.Options{Quota: quota})
		disk.SetCapacity(capacity)
		s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
		storetest.WantError(t, storetest.ErrorOf(s.Stage(t.Context(), storetest.Zeros(1<<40))), drey.ErrNoSpace)
		wantValueFiles(t, s, 0)
		storetest.Put(t, s, "writes=resume")

		staged := storetest.Need(s.Stage(t.Context(), storetest.Zeros(capacity/4)))(t)
		s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.PutStaged(key, staged)) })
		s.TakeAllSpace()
		storetest.WantError(t, storetest.ErrorOf(s.Stage(t.Context(), storetest.Zeros(capacity/8))), drey.ErrNoSpace)
		storetest.Must(t, s.Delete(key))
		s.Settle()
		wantValueFiles(t, s, 0)
		storetest.Need(s.Stage(t.Context(), storetest.Zeros(capacity/8)))(t)
	}
}
