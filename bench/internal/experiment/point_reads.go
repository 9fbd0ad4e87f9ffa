package experiment

import (
	"errors"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

// shape is what the keys of the read rows look like.
type shape string

const (
	randomShape shape = "random"
	prefixShape shape = "prefix"
	bucketShape shape = "bucket"
)

const (
	loadRow   = "load"
	loadBatch = thousand
)

// reading is the rows of one shape: its load, and reads when fresh and when settled.
type reading struct {
	shape    shape
	count    int
	duration time.Duration
}

func newReading(s Sizes, sh shape) reading {
	return reading{sh, s.count("point.keys"), s.duration("point.time")}
}

func readRows(state string) []string {
	return []string{state + "get", state + "seek100", state + "missing", state + "hot", state + "scan"}
}

func readingCase(s Sizes, sh shape) Case {
	r := newReading(s, sh)
	c := Case{
		Name: string(sh), Disk: s["point.keys"] * thousand, Looped: slices.Concat(readRows(fresh), readRows(settled)), Prepare: r.prepare,
		Steps: []Step{{Rows: readRows(fresh), Run: r.readFresh}, {Rows: readRows(settled), Run: r.readSettled}},
	}
	if sh == randomShape {
		c.Steps = slices.Insert(c.Steps, 0, Step{Rows: []string{loadRow}, Run: func(e *Env) error { return e.once(r.timeLoad) }})
		c.Floor = Step{Rows: []string{loadRow, settled + "get", settled + "missing", settled + "hot"}, Run: r.floor}
	}
	return c
}

func (r reading) setUp(e *Env) (*dataset, store.Config) {
	set := randomSet(e.Seed, r.count, 16, 128)
	var config store.Config
	switch {
	case r.shape == prefixShape:
		set.keys = data.PathKeys{}
	case r.shape == bucketShape && e.kind().Buckets:
		config.Bucket = true
	case r.shape == bucketShape:
		set.keys = data.NewRandomKeys(e.Seed, r.count, 16, "bench/")
	}
	return set, config
}

// timeCommits returns a write that records how long each commit takes.
func timeCommits(write writeFunc, commits measure.Latencies) writeFunc {
	return func(ops []store.Op) error {
		start := time.Now()
		err := write(ops)
		commits.Record(time.Since(start))
		return err
	}
}

// fill is a load that nothing times, so it need not wait for the disk.
func (r reading) fill(e *Env, batchSize int) error {
	set, config := r.setUp(e)
	config.Unsynced = true
	return e.use(config, func(s store.Store) error { return set.newBatch(batchSize).load(s.Write) })
}

func (r reading) fillAndSettle(e *Env) error {
	if err := r.fill(e, fillBatch); err != nil {
		return err
	}
	_, config := r.setUp(e)
	return e.use(config, store.Store.Settle)
}

// prepare makes the stores that reading leaves as they are, for all rounds.
func (r reading) prepare(e *Env) (err error) {
	if e.wants(readRows(fresh)...) && e.kind().Inert {
		err = e.within(fresh, func(e *Env) error { return r.fill(e, loadBatch) })
	}
	if e.wants(readRows(settled)...) && err == nil {
		err = e.within(settled, r.fillAndSettle)
	}
	return err
}

// timeLoad closes at once: given a pause, a store would do its flushes and merges outside the timer.
func (r reading) timeLoad(e *Env) error {
	set, config := r.setUp(e)
	batch, commits := set.newBatch(loadBatch), measure.NewLatencies()
	cost, err := e.timed(config, func(s store.Store) error { return batch.load(timeCommits(s.Write, commits)) })
	if err == nil {
		err = recordLoad(e, set, cost, commits)
	}
	if err != nil {
		return err
	}
	return e.audit(set, allAt(0))
}

func (r reading) readFresh(e *Env) error {
	if e.kind().Inert {
		return e.within(fresh, func(e *Env) error { return r.reopen(e, fresh) })
	}
	set, config := r.setUp(e)
	return e.once(func(e *Env) error {
		return e.use(config, func(s store.Store) error {
			if err := set.newBatch(loadBatch).load(s.Write); err != nil {
				return err
			}
			return r.read(e, s, set, fresh)
		})
	})
}

func (r reading) readSettled(e *Env) error {
	return e.within(settled, func(e *Env) error {
		if err := r.reopen(e, settled); err != nil {
			return err
		}
		set, _ := r.setUp(e)
		size, err := system.DiskUse(e.Dir)
		e.row(settled+"scan").size(size, set.bytes())
		return err
	})
}

func (r reading) reopen(e *Env, state string) error {
	set, config := r.setUp(e)
	return e.use(config, func(s store.Store) error { return r.read(e, s, set, state) })
}

func recordLoad(e *Env, set *dataset, cost measure.Cost, commits measure.Latencies) error {
	size, err := system.DiskUse(e.Dir)
	if err != nil {
		return err
	}
	load := e.row(loadRow)
	load.time("time", cost.Elapsed)
	load.percentiles(commits, result.P999)
	load.size(size, set.bytes())
	return nil
}

func (r reading) read(e *Env, s store.Store, set *dataset, state string) error {
	// The audit is also every store's warm-up: it fills caches and maps pages.
	reader := set.newReader(e.Seed)
	if err := errors.Join(system.Quiesce(e.Dir), reader.audit(s, allAt(0))); err != nil {
		return err
	}
	return e.repeat(r.duration,
		loop{row: state + "get", op: func() error { return reader.getRandom(s) }, showAllocs: state == settled},
		loop{row: state + "seek100", op: func() error { return reader.seekRandom(s) }},
		loop{row: state + "missing", op: func() error { return reader.getMissing(s) }},
		loop{row: state + "hot", op: reader.hot(s)},
		loop{row: state + "scan", op: func() error { return reader.scan(s, 0, set.count) }, items: set.count},
	)
}

func (r reading) loadFloor(e *Env) error {
	set, config := r.setUp(e)
	batch, commits := set.newBatch(loadBatch), measure.NewLatencies()
	cost, err := e.timedFloor(config, 0, func(w store.Writer) error { return batch.load(timeCommits(w.Write, commits)) })
	if err != nil {
		return err
	}
	return recordLoad(e, set, cost, commits)
}

func (r reading) floor(e *Env) error {
	if e.wants(loadRow) {
		if err := e.once(r.loadFloor); err != nil || !e.wants(readRows(settled)...) {
			return err
		}
	}
	set, _ := r.setUp(e)
	rows, reader := set.asMap(), set.newReader(e.Seed)
	return e.repeat(r.duration,
		loop{row: settled + "get", op: func() error { return reader.getRandom(rows) }, showAllocs: true},
		loop{row: settled + "missing", op: func() error { return reader.getMissing(rows) }},
		loop{row: settled + "hot", op: reader.hot(rows)},
	)
}
