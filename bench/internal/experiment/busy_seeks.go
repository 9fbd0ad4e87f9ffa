package experiment

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

const overwritesPerTurn, seeksPerTurn = thousand, 200

// alternating overwrites and seeks by turns. Every store gets the same number
// of turns, so that a fast one is not left with more to merge.
type alternating struct {
	count, turns int
	rows         int  // A seek reads that many.
	absent       bool // The key sought is not there, so no store can find it by a lookup.
}

func overwritesCase(s Sizes) Case {
	c := Case{Name: "overwrites", Disk: s["busy.keys"] * thousand}
	a := alternating{count: s.count("busy.keys"), turns: s.count("busy.turns")}
	for _, rows := range []int{1, 10, seekRows} {
		a.rows = rows
		c.Steps = append(c.Steps, stepFromEmpty(fmt.Sprint("seek", rows), a.run))
	}
	a.rows, a.absent = 1, true
	c.Steps = append(c.Steps, stepFromEmpty("seek1-absent", a.run))
	return c
}

func (a alternating) run(e *Env, r row) error {
	set := randomSet(e.Seed, a.count, 16, busyValueSize)
	set.keys = data.PathKeys{}
	if err := e.fillSettled(set); err != nil {
		return err
	}
	err := e.use(store.Config{}, func(s store.Store) error {
		reader := set.newReader(e.Seed)
		if err := errors.Join(system.Quiesce(e.Dir), reader.audit(s, allAt(0))); err != nil {
			return err
		}
		reader.acceptVersion(1)
		return a.takeTurns(s, reader, r)
	})
	if err != nil {
		return err
	}
	return e.audit(set, set.overwritten(a.turns*overwritesPerTurn))
}

// takeTurns also records the commits, so that work moved from seeks to writes shows.
func (a alternating) takeTurns(s store.Store, reader *reader, r row) error {
	var writing, seeking time.Duration
	batch := reader.set.newBatch(overwritesPerTurn)
	seek := reader.seek
	if a.absent {
		seek = reader.seekAbsent
	}
	runtime.GC()
	for turn := range a.turns {
		start := time.Now()
		if err := batch.overwrite(s.Write, turn*overwritesPerTurn, overwritesPerTurn); err != nil {
			return err
		}
		committed := time.Now()
		for range seeksPerTurn {
			if err := seek(s, a.rows); err != nil {
				return err
			}
		}
		seeking += time.Since(committed)
		writing += committed.Sub(start)
	}
	r.time("time/op", seeking/time.Duration(a.turns*seeksPerTurn))
	r.time("time/commit", writing/time.Duration(a.turns))
	return nil
}

// afterLoadCase seeks as soon as the last commit of a load returns. Unlike the
// fresh rows of point, it has no warm-up in which a store could catch up.
func afterLoadCase(s Sizes) Case {
	run := func(e *Env, r row) error {
		set := randomSet(e.Seed, s.count("busy.loaded"), 16, busyValueSize)
		reader, inert := set.newReader(e.Seed), e.kind().Inert
		// A store that changes only in a commit ends the same without syncs, and much sooner.
		return e.use(store.Config{Unsynced: inert}, func(db store.Store) error {
			err := set.newBatch(loadBatch).load(db.Write)
			if err == nil && inert {
				err = system.Quiesce(e.Dir)
			}
			if err != nil {
				return err
			}
			if err := e.repeat(s.duration("busy.time"), loop{row: r.name, op: func() error { return reader.seekRandom(db) }}); err != nil {
				return err
			}
			return reader.audit(db, allAt(0))
		})
	}
	return Case{Name: "after-load", Disk: s["busy.loaded"] * thousand, Steps: []Step{stepFromEmpty("seek100", run)}}
}
