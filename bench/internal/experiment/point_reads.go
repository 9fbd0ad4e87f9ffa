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

// reading loads once, and runs every read row on it: fresh, then settled.
type reading struct {
	shape    shape
	count    int
	duration time.Duration
}

func readRows(state string) []string {
	return []string{state + "get", state + "seek100", state + "missing", state + "hot", state + "scan"}
}

func readingCase(s Sizes, sh shape) Case {
	r := reading{sh, s.count("point.keys"), s.duration("point.time")}
	c := Case{Name: string(sh), Disk: s["point.keys"] * thousand, Looped: slices.Concat(readRows(fresh), readRows(settled))}
	rows := c.Looped
	if sh == randomShape {
		rows = append([]string{loadRow}, rows...)
		c.Floor = Step{Rows: []string{loadRow, settled + "get", settled + "missing", settled + "hot"}, Run: r.floor}
	}
	c.Steps = []Step{{Rows: rows, Run: r.run}}
	return c
}

func (r reading) setUp(e *Env) (*dataset, store.Config) {
	set := randomSet(e.Seed, r.count, 16, 128)
	// Only a load that is a row needs to wait for the disk.
	config := store.Config{Unsynced: r.shape != randomShape}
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

func (r reading) run(e *Env) error {
	set, config := r.setUp(e)
	s, err := e.open(config)
	if err != nil {
		return err
	}
	// The fresh rows come between the load and its Close, with the timer stopped.
	var cost measure.Cost
	commits := measure.NewLatencies()
	err = cost.Add(func() error { return set.newBatch(loadBatch).load(timeCommits(s.Write, commits)) })
	if err == nil {
		err = r.read(e, s, set, fresh)
	}
	if err := errors.Join(err, cost.Add(s.Close)); err != nil {
		return err
	}
	if err := recordLoad(e, set, cost, commits); err != nil {
		return err
	}
	if !e.wants(readRows(settled)...) {
		return e.use(config, func(s store.Store) error { return set.newReader(e.Seed).audit(s, allAt(0)) })
	}
	err = e.use(config, func(s store.Store) error {
		if err := s.Settle(); err != nil {
			return err
		}
		return r.read(e, s, set, settled)
	})
	if err != nil {
		return err
	}
	size, err := system.DiskUse(e.Dir)
	e.row(settled+"scan").size(size, set.bytes())
	return err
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
	if !e.wants(readRows(state)...) {
		return nil
	}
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

func (r reading) floor(e *Env) error {
	set, config := r.setUp(e)
	commits := measure.NewLatencies()
	cost, err := e.timedFloor(config, 0, func(w store.Writer) error {
		return set.newBatch(loadBatch).load(timeCommits(w.Write, commits))
	})
	if err := errors.Join(err, recordLoad(e, set, cost, commits)); err != nil || !e.wants(readRows(settled)...) {
		return err
	}
	rows, reader := set.asMap(), set.newReader(e.Seed)
	return e.repeat(r.duration,
		loop{row: settled + "get", op: func() error { return reader.getRandom(rows) }, showAllocs: true},
		loop{row: settled + "missing", op: func() error { return reader.getMissing(rows) }},
		loop{row: settled + "hot", op: reader.hot(rows)},
	)
}
