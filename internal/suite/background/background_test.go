package background

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestBackgroundFailureReachesTheNextWriter(t *testing.T) {
	disk, lines := faulty.New(faulty.Options{}), make(storetest.LogLines, 1)
	s := storetest.On(t, disk, drey.Options{Logger: slog.New(slog.NewTextHandler(lines, nil))}, enginetest.Background)
	disk.SetHook(func(op faulty.Op) error {
		return storetest.Unless(op.Kind != faulty.Create || !strings.HasSuffix(op.Path, ".table"), faulty.ErrIO)
	})
	storetest.Put(t, s, "a=1")
	storetest.WantMention(t, errors.New(storetest.Receive(t, lines)), "level=ERROR", "background", faulty.ErrIO.Error(), ".table")
	// The writer's copy is set last, so a second failure shows that it is there.
	storetest.Receive(t, lines)
	storetest.WantError(t, s.Stats().BackgroundError, faulty.ErrIO)
	err := s.Put([]byte("refused"), nil)
	storetest.WantError(t, err, faulty.ErrIO)
	storetest.WantMention(t, err, "background")
	s.WantRows("a=1")

	disk.SetHook(nil)
	storetest.Eventually(t, "the flush to be tried again", func() bool { return s.Stats().BackgroundError == nil })
	if err := s.Put([]byte("b"), []byte("2")); err != nil { // of a try that failed meanwhile
		storetest.WantError(t, err, faulty.ErrIO)
		storetest.Put(t, s, "b=2")
	}
	s.WantRows("a=1 b=2")
}

// spillOver commits a run of a tiny store that overlaps every other.
func spillOver(s *storetest.Store, keyOf func(i int) int) {
	s.MustUpdate(func(tx drey.Tx) {
		for i := range 60 {
			storetest.Must(s.T, tx.Put(storetest.Numbered(keyOf(i)), storetest.Noise(i, 30)))
		}
	})
}

func TestMergingGoesOnWhileAFlushHasNoSpace(t *testing.T) {
	const runs = 12
	disk := faulty.New(faulty.Options{})
	before := storetest.On(t, disk, drey.Options{}, enginetest.Tiny)
	for run := range runs {
		spillOver(before, func(i int) int { return i*runs + run })
	}
	storetest.Put(t, before, "a=unflushed")
	storetest.WantAtLeast(t, "runs", before.Stats().Runs, runs)

	image := disk.KillImage()
	image.SetHook(func(op faulty.Op) error {
		return storetest.Unless(!bytes.Contains(op.Data, []byte("unflushed")), drey.ErrNoSpace)
	})
	s := storetest.On(t, image, drey.Options{}, enginetest.Tiny, func(c *engine.Config) { c.Manual = false }) // a flush is always due
	storetest.Eventually(t, "the runs to be merged", func() bool { return s.Stats().Runs < runs/2 })
	storetest.WantEqual(t, "flushes", s.Stats().Flushes, 0)
	storetest.WantValue(t, s, "a", "unflushed")
	image.SetHook(nil)
	storetest.Eventually(t, "the flush", func() bool { return s.Stats().Flushes > 0 })
}

func TestNewerRunsAreMergedAboveADamagedBase(t *testing.T) {
	const runs = 12
	disk := faulty.New(faulty.Options{})
	before := storetest.On(t, disk, drey.Options{}, enginetest.Tiny)
	before.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 60, 30) })
	before.MustCompact()
	base := before.Paths(".table")
	for range runs { // so much garbage that a fold into the base is the first choice
		spillOver(before, func(i int) int { return i })
	}
	storetest.WantAtLeast(t, "runs", before.Stats().Runs, runs)

	image := disk.KillImage()
	for _, path := range base {
		storetest.Must(t, image.FlipBit(path, 80))
	}
	s := storetest.On(t, image, drey.Options{}, enginetest.Tiny, enginetest.Background)
	s.Damaged = true
	storetest.Eventually(t, "the runs to be merged", func() bool { return s.Stats().Runs < runs/2 })
	storetest.WantError(t, s.Check(t.Context()), drey.ErrCorrupt)
	storetest.WantValue(t, s, string(storetest.Numbered(0)), string(storetest.Noise(0, 30)))
}

// The test plays a slow disk: merging gets a step for every tenth commit, and
// any more only out of the time that writers are held back.
func TestSpilledCommitsWaitForMerges(t *testing.T) {
	t.Parallel()
	const commits, stepTakes = 250, 50 * time.Microsecond
	s := storetest.Tiny(t, drey.Options{}, func(c *engine.Config) { c.IdleAge = time.Hour })
	var spent time.Duration
	for commit := range commits {
		spillOver(s, func(i int) int { return i*commits + commit })
		for before := s.Stats().Merges; commit%10 == 0 && s.Stats().Merges == before && storetest.Need(s.Step())(t); {
			continue // steps that rewrite nothing are free
		}
		for spent < s.Stats().WriteDelay && storetest.Need(s.Step())(t) {
			spent += stepTakes
		}
		storetest.WantAtMost(t, "runs", s.Stats().Runs, 100)
	}
}

// Close waits for a moment with no transaction open. Readers that counted as
// open while they were being refused could put that off for ever.
func TestRefusedReadersDoNotHoldUpClose(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	last, closed := s.MustBegin(drey.Read), storetest.InBackground(s.Close)
	read := func() error { return s.View(func(drey.Tx) error { return nil }) }
	storetest.Eventually(t, "Close to begin", func() bool { return errors.Is(read(), drey.ErrClosed) })
	stop := storetest.KeepDoing(t, 4, func(int) error {
		for range 10_000 {
			if err := read(); !errors.Is(err, drey.ErrClosed) {
				return errors.Join(storetest.ErrGiveUp, err)
			}
		}
		return nil
	})
	for range storetest.Rounds(30_000) {
		storetest.WantEqual(t, "open transactions", s.Stats().OpenTransactions, 1)
	}
	last.Rollback()
	storetest.Must(t, storetest.Receive(t, closed))
	stop()
}

func TestAnIdleStoreRemovesWhatAShortageKeptOfARollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := faulty.New(faulty.Options{})
		s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, enginetest.Background)
		tx := s.MustBegin(drey.Write)
		storetest.PutNumbered(t, tx, 200, 30)
		time.Sleep(time.Minute) // so that all background work is asleep
		disk.SetHook(func(op faulty.Op) error { return storetest.Unless(op.Kind != faulty.Remove, vfs.ErrShortage) })
		tx.Rollback()
		time.Sleep(time.Second)
		disk.SetHook(nil)
		storetest.WantAtLeast(t, "tables that the shortage kept", len(s.Paths(".table")), 1)
		time.Sleep(time.Second)
		storetest.WantEqual(t, "tables after it", len(s.Paths(".table")), 0)
	})
}
