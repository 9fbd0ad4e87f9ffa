package experiment

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

const twoReadersRow, seekWritingRow = "settled-get", "seek100"

// sharing reads the rows of the random case while another goroutine uses the store.
type sharing struct {
	reading
	rate int // keys written in a second
}

func twoReadersCase(s Sizes) Case {
	sh := sharing{reading: newReading(s, randomShape)}
	return Case{
		Name: "two-readers", Disk: s["point.keys"] * thousand, Prepare: sh.fillAndSettle,
		Steps: []Step{{Rows: []string{twoReadersRow}, Run: sh.twoReaders}},
		Floor: Step{Rows: []string{twoReadersRow}, Run: func(e *Env) error {
			set, _ := sh.setUp(e)
			return sh.compareReaders(e, set.asMap(), set)
		}},
	}
}

func writingCase(s Sizes) Case {
	sh := sharing{reading{randomShape, s.count("point.keys"), s.duration("point.writing")}, s.count("point.rate")}
	return Case{Name: "while-writing", Disk: s["point.keys"] * thousand, Steps: []Step{
		{Run: func(e *Env) error { return sh.fill(e, fillBatch) }},
		{Rows: []string{seekWritingRow}, Run: sh.seekWhileWriting},
	}}
}

func (sh sharing) twoReaders(e *Env) error {
	set, _ := sh.setUp(e)
	return e.use(store.Config{}, func(s store.Store) error {
		if err := set.newReader(e.Seed).audit(s, allAt(0)); err != nil {
			return err
		}
		return sh.compareReaders(e, s, set)
	})
}

// compareReaders alternates between one goroutine and two, so that drift cancels.
func (sh sharing) compareReaders(e *Env, g store.Getter, set *dataset) error {
	const turns = 4
	readers := [2]*reader{set.newReader(e.Seed), set.newReader(e.Seed + 1)}
	var gets [2]atomic.Int64 // by the number of goroutines, less one
	var elapsed [2]time.Duration
	runtime.GC()
	for turn := range 2 * turns {
		extra, start := (turn+1)/2%2, time.Now() // 1, 2, 2, 1: neither has the warmer caches
		err := together(1+extra, func(i int) error {
			count, err := measure.Repeat(sh.duration/turns, func() error { return readers[i].getRandom(g) })
			gets[extra].Add(int64(count))
			return err
		})
		if err != nil {
			return err
		}
		elapsed[extra] += time.Since(start)
	}
	one, two := float64(gets[0].Load())/elapsed[0].Seconds(), float64(gets[1].Load())/elapsed[1].Seconds()
	r := e.row(twoReadersRow)
	r.figure("from two", result.PerSecond, two)
	r.details().figure("from one", result.PerSecond, one)
	r.figure("two ÷ one", result.Speedup, two/one)
	return nil
}

// commitsPerSecond is low because bbolt rewrites a page for nearly every random
// key, and keeps the rate only if many keys share a commit.
const commitsPerSecond = 10

func (sh sharing) seekWhileWriting(e *Env) error {
	set, _ := sh.setUp(e)
	set.order = data.NewShuffle(e.Seed+1, set.count)
	reader, written := set.newReader(e.Seed), 0
	err := e.use(store.Config{}, func(s store.Store) error {
		if err := errors.Join(system.Quiesce(e.Dir), reader.audit(s, allAt(0))); err != nil {
			return err
		}
		reader.acceptVersion(1)
		var seeks int
		var seeking, writing time.Duration
		runtime.GC()
		start := time.Now()
		err := together(2, func(i int) (err error) {
			if i == 0 {
				written, err = sh.overwrite(s, set, start)
				writing = time.Since(start)
			} else {
				seeks, err = measure.Repeat(sh.duration, func() error { return reader.seekRandom(s) })
				seeking = time.Since(start)
			}
			return err
		})
		if err == nil {
			e.row(seekWritingRow).time("time/op", seeking/time.Duration(seeks))
			e.row(seekWritingRow).figure("keys written", result.PerSecond, float64(written)/writing.Seconds())
		}
		return err
	})
	if err != nil {
		return err
	}
	return e.audit(set, set.overwritten(written))
}

// overwrite writes version 1 of the rows on a timetable. A store that falls
// behind commits without a pause until it has caught up.
func (sh sharing) overwrite(s store.Store, set *dataset, start time.Time) (written int, err error) {
	size := min(sh.rate/commitsPerSecond, set.count)
	batch := set.newBatch(size)
	for err == nil && (written == 0 || time.Since(start) < sh.duration) {
		err = batch.overwrite(s.Write, written, size)
		written += size
		due := time.Duration(float64(written) / float64(sh.rate) * float64(time.Second))
		time.Sleep(due - time.Since(start))
	}
	return written, err
}
