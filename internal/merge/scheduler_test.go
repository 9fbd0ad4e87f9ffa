package merge_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/merge"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const idleAge = time.Minute

// merger is a scheduler and its store.
type merger struct {
	*merge.Scheduler
	t     *testing.T
	store *parttest.Store
}

func newMerger(t *testing.T, s *parttest.Store, memtableBytes int64) *merger {
	reserve := space.New(s.Set, space.Config{Sizes: parttest.Sizes, Log: parttest.Log, OnChange: func() {}, Unflushed: func() (int64, int64) { return 0, 0 }})
	t.Cleanup(reserve.Close)
	config := merge.Config{Sizes: parttest.Sizes, Log: parttest.Log, IdleAge: idleAge, Unflushed: func() bool { return false }, Now: func() int64 { return 0 }}
	config.Sizes.MemtableBytes = memtableBytes
	return &merger{merge.New(s.Set, reserve, config), t, s}
}

// withRuns returns a merger whose runs all overlap, and the rows that they hold.
func withRuns(t *testing.T, runs, keys int) (m *merger, rows string) {
	s := parttest.New(t)
	for i := range runs {
		rows = parttest.Numbered(keys, fmt.Sprint("value", i))
		s.Add(rows)
	}
	return newMerger(t, s, parttest.Sizes.MemtableBytes), rows
}

func (m *merger) runs() int { return len(m.store.Current().Tree().Runs) }

// settle does what the worker would until there is no work, or a step fails.
func (m *merger) settle() (wait time.Duration, err error) {
	for range 1000 {
		worked, wait, err := m.Step(m.t.Context())
		if err != nil {
			m.Worker.Failed(err)
		}
		if err != nil || !worked {
			return wait, err
		}
	}
	return 0, errors.New("merging never ends")
}

func (m *merger) mustSettle() time.Duration {
	m.t.Helper()
	wait, err := m.settle()
	parttest.Must(m.t, err)
	return wait
}

func TestMergingGoesInBoundedStepsThatEachKeepTheRows(t *testing.T) {
	m, rows := withRuns(t, 2, 4000)
	for worked := true; worked; {
		before := m.store.Dir.BytesWritten.Load()
		var err error
		worked, _, err = m.Step(t.Context())
		parttest.Must(t, err)
		parttest.Equal(t, "the step is bounded", m.store.Dir.BytesWritten.Load()-before < 3*parttest.Sizes.StepBytes, true)
		parttest.Equal(t, "rows", m.store.Contents(), rows)
	}
	parttest.Equal(t, "there were several steps", m.Steps() > 1, true)
	parttest.Equal(t, "runs", m.runs(), 1)
}

func TestASmallGainWaitsUntilTheStoreIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := withRuns(t, 2, 50)
		time.Sleep(idleAge / 2)
		parttest.Equal(t, "wait", m.mustSettle(), idleAge/2)
		m.NoteNewRun()
		time.Sleep(m.mustSettle() - time.Second)
		m.mustSettle()
		parttest.Equal(t, "runs while busy", m.runs(), 2)
		time.Sleep(time.Second)
		parttest.Equal(t, "wait when idle", m.mustSettle(), background.Forever)
		parttest.Equal(t, "runs when idle", m.runs(), 1)
	})
}

func TestNothingIsMergedBeforePrepareOrDuringExclude(t *testing.T) {
	first, _ := withRuns(t, 6, 10)
	s, err := parttest.Load(t, first.store.Disk.KillImage(), parttest.Path)
	parttest.Must(t, err)
	m := newMerger(t, s, parttest.Sizes.MemtableBytes)
	m.mustSettle()
	parttest.Equal(t, "runs before Prepare", m.runs(), 6)
	parttest.Must(t, s.Prepare())
	parttest.Must(t, m.Exclude(func() error {
		_, err := m.settle()
		return err
	}))
	parttest.Equal(t, "runs after Exclude", m.runs(), 6)
	m.mustSettle()
	parttest.Equal(t, "runs at last", m.runs(), 1)
}

func TestBeforeCloseDoesCheapMergesAndOneStepOfAnOverdueOne(t *testing.T) {
	for name, c := range map[string]struct {
		runs, keys           int
		memtableBytes, steps int64
	}{"cheap": {6, 1, 1 << 20, 1}, "costly": {2, 1000, 8192, 0}, "overdue": {8, 1500, 8192, 1}} {
		first, rows := withRuns(t, c.runs, c.keys)
		m := newMerger(t, first.store, c.memtableBytes)
		parttest.Must(t, m.BeforeClose())
		parttest.Equal(t, "steps of a merge that is "+name, m.Steps(), c.steps)
		parttest.Equal(t, "rows", m.store.Contents(), rows)
	}
}

func TestCompactLeavesOneRunAndNoDeadValues(t *testing.T) {
	s := parttest.New(t)
	s.Add(parttest.Numbered(40, parttest.Large))
	s.Add("k00001..k99999 z=1")
	m := newMerger(t, s, parttest.Sizes.MemtableBytes)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	parttest.WantError(t, m.Compact(ended), context.Canceled)
	parttest.Must(t, m.Compact(t.Context()))
	parttest.Equal(t, "rows", s.Contents(), "k00000="+parttest.Large+" z=1")
	parttest.Equal(t, "runs", m.runs(), 1)
	parttest.Equal(t, "bytes of values", m.Survey().ValueBytes, int64(len(parttest.Large)))
	parttest.Equal(t, "value files", len(s.Files(files.Values)), 1)
}

func TestCompactGivesUpOnAFullDiskAndKeepsTheRows(t *testing.T) {
	m, rows := withRuns(t, 2, 500)
	used := m.store.Disk.Usage().Bytes
	m.store.Disk.SetCapacity(used + 100)
	parttest.WantError(t, m.Compact(t.Context()), vfs.ErrNoSpace)
	parttest.Equal(t, "bytes on the disk", m.store.Disk.Usage().Bytes, used)
	parttest.Equal(t, "rows", m.store.Contents(), rows)
}

func TestAFailureStandsUntilItsOwnWorkIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := withRuns(t, 2, 600)
		base := m.store.Files(files.Table)[0]
		intact, err := m.store.Disk.ReadFile(base)
		parttest.Must(t, err)
		parttest.Must(t, m.store.Disk.TruncateFile(base, 10))
		time.Sleep(idleAge)
		_, err = m.settle()
		parttest.WantError(t, err, seal.ErrCorrupt)

		parttest.Must(t, m.store.Disk.WriteFile(base, intact))
		for range 8 {
			m.store.Add("a=1 z=1")
		}
		for m.Steps() == 0 {
			_, _, err := m.Step(t.Context())
			parttest.Must(t, err)
		}
		parttest.WantError(t, m.Worker.Err(), seal.ErrCorrupt)
		m.mustSettle()
		parttest.Must(t, m.Worker.Err())
	})
}

func TestAFailureEndsWhenItsRunsAreDeleted(t *testing.T) {
	m, _ := withRuns(t, 8, 10)
	parttest.FailAll(m.store.Disk, faulty.Create, vfs.ErrShortage)
	_, err := m.settle()
	parttest.WantError(t, err, vfs.ErrShortage)
	m.store.Disk.SetHook(nil)
	m.store.Add("a..z")
	m.mustSettle()
	parttest.Equal(t, "runs", m.runs(), 0)
	parttest.Must(t, m.Worker.Err())
}

func TestWritersAreSlowedOnlyWhileMergesAreBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := withRuns(t, 40, 2)
		delay := func(ctx context.Context) time.Duration {
			start := time.Now()
			m.Throttle.Charge(1 << 20)
			m.Throttle.Wait(ctx)
			return time.Since(start)
		}
		_, _, err := m.Step(t.Context())
		parttest.Must(t, err)
		slept := delay(t.Context())
		parttest.Equal(t, "a writer is slowed and not stopped", slept > 0 && slept < time.Second, true)
		parttest.Equal(t, "the time recorded", m.Throttle.Waited(), slept)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		parttest.Equal(t, "delay once the context has ended", delay(ended), 0)
		m.mustSettle()
		parttest.Equal(t, "delay once merges have caught up", delay(t.Context()), 0)
	})
}
