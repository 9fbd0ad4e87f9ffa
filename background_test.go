package drey_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestBackgroundFailureReachesTheNextWriter(t *testing.T) {
	disk, lines := faulty.New(faulty.Options{}), make(logLines, 1)
	s := storeOn(t, disk, drey.Options{Logger: slog.New(slog.NewTextHandler(lines, nil))}, enginetest.Background)
	disk.SetHook(func(op faulty.Op) error {
		return unless(op.Kind != faulty.Create || !strings.HasSuffix(op.Path, ".table"), faulty.ErrIO)
	})
	put(t, s, "a=1")
	wantMention(t, errors.New(receive(t, lines)), "level=ERROR", "background", faulty.ErrIO.Error(), ".table")
	// The writer's copy is set last, so a second failure shows that it is there.
	receive(t, lines)
	wantError(t, s.Stats().BackgroundError, faulty.ErrIO)
	err := s.Put([]byte("refused"), nil)
	wantError(t, err, faulty.ErrIO)
	wantMention(t, err, "background")
	s.wantRows("a=1")

	disk.SetHook(nil)
	eventually(t, "the flush to be tried again", func() bool { return s.Stats().BackgroundError == nil })
	if err := s.Put([]byte("b"), []byte("2")); err != nil { // of a try that failed meanwhile
		wantError(t, err, faulty.ErrIO)
		put(t, s, "b=2")
	}
	s.wantRows("a=1 b=2")
}

// spillOver commits a run of a tiny store that overlaps every other.
func (s *store) spillOver(keyOf func(i int) int) {
	s.update(func(tx drey.Tx) {
		for i := range 60 {
			must(s.t, tx.Put(numbered(keyOf(i)), noise(i, 30)))
		}
	})
}

func TestMergingGoesOnWhileAFlushHasNoSpace(t *testing.T) {
	const runs = 12
	disk := faulty.New(faulty.Options{})
	before := storeOn(t, disk, drey.Options{}, enginetest.Tiny)
	for run := range runs {
		before.spillOver(func(i int) int { return i*runs + run })
	}
	put(t, before, "a=unflushed")
	wantAtLeast(t, "runs", before.Stats().Runs, runs)

	image := disk.KillImage()
	image.SetHook(func(op faulty.Op) error {
		return unless(!bytes.Contains(op.Data, []byte("unflushed")), drey.ErrNoSpace)
	})
	s := storeOn(t, image, drey.Options{}, enginetest.Tiny, func(c *engine.Config) { c.Manual = false }) // a flush is always due
	eventually(t, "the runs to be merged", func() bool { return s.Stats().Runs < runs/2 })
	wantEqual(t, "flushes", s.Stats().Flushes, 0)
	wantValue(t, s, "a", "unflushed")
	image.SetHook(nil)
	eventually(t, "the flush", func() bool { return s.Stats().Flushes > 0 })
}

func TestNewerRunsAreMergedAboveADamagedBase(t *testing.T) {
	const runs = 12
	disk := faulty.New(faulty.Options{})
	before := storeOn(t, disk, drey.Options{}, enginetest.Tiny)
	before.update(func(tx drey.Tx) { putNumbered(t, tx, 60, 30) })
	before.compact()
	base := before.paths(".table")
	for range runs { // so much garbage that a fold into the base is the first choice
		before.spillOver(func(i int) int { return i })
	}
	wantAtLeast(t, "runs", before.Stats().Runs, runs)

	image := disk.KillImage()
	for _, path := range base {
		must(t, image.FlipBit(path, 80))
	}
	s := storeOn(t, image, drey.Options{}, enginetest.Tiny, enginetest.Background)
	s.damaged = true
	eventually(t, "the runs to be merged", func() bool { return s.Stats().Runs < runs/2 })
	wantError(t, s.Check(t.Context()), drey.ErrCorrupt)
	wantValue(t, s, string(numbered(0)), string(noise(0, 30)))
}

// The test plays a slow disk: merging gets a step for every tenth commit, and
// any more only out of the time that writers are held back.
func TestSpilledCommitsWaitForMerges(t *testing.T) {
	t.Parallel()
	const commits, stepTakes = 250, 50 * time.Microsecond
	s := tinyStore(t, drey.Options{}, func(c *engine.Config) { c.IdleAge = time.Hour })
	var spent time.Duration
	for commit := range commits {
		s.spillOver(func(i int) int { return i*commits + commit })
		for before := s.Stats().Merges; commit%10 == 0 && s.Stats().Merges == before && need(s.Step())(t); {
			continue // steps that rewrite nothing are free
		}
		for spent < s.Stats().WriteDelay && need(s.Step())(t) {
			spent += stepTakes
		}
		wantAtMost(t, "runs", s.Stats().Runs, 100)
	}
}

// Close waits for a moment with no transaction open. Readers that counted as
// open while they were being refused could put that off for ever.
func TestRefusedReadersDoNotHoldUpClose(t *testing.T) {
	s := tinyStore(t, drey.Options{})
	last, closed := s.begin(drey.Read), inBackground(s.Close)
	read := func() error { return s.View(func(drey.Tx) error { return nil }) }
	eventually(t, "Close to begin", func() bool { return errors.Is(read(), drey.ErrClosed) })
	stop := keepDoing(t, 4, func(int) error {
		for range 10_000 {
			if err := read(); !errors.Is(err, drey.ErrClosed) {
				return errors.Join(errGiveUp, err)
			}
		}
		return nil
	})
	for range rounds(30_000) {
		wantEqual(t, "open transactions", s.Stats().OpenTransactions, 1)
	}
	last.Rollback()
	must(t, receive(t, closed))
	stop()
}
