package experiment

import (
	"errors"
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

var scale = Experiment{
	Name:    "scale",
	Summary: "Huge transactions, long loads and an idle store",
	Cases: func(s Sizes) []Case {
		const largeValue = 100 * thousand
		cases := hugeCases("txn-large", bulk{int(s["scale.data"] / largeValue), largeValue})
		cases = append(cases, hugeCases("txn-small", bulk{s.count("scale.rows"), 16})...)
		return append(cases,
			loadCase("load", bulk{s.count("scale.keys"), 48}, s.duration("scale.wait")),
			loadCase("load-x10", bulk{10 * s.count("scale.keys"), 48}, s.duration("scale.wait")),
			idleCase(s.duration("scale.idle")),
		)
	},
}

const commitRow, recoverRow, keysRow = "commit", "recover", "random-keys"

var onDefaultsOnly = []string{"drey-32mib"}

// bulk is many rows with random 16 B keys.
type bulk struct{ count, valueSize int }

func (b bulk) rows(e *Env) *dataset { return randomSet(e.Seed, b.count, 16, b.valueSize) }
func (b bulk) disk() int64          { return 3 * int64(b.count) * int64(32+b.valueSize) }

// watch returns what work costs, with Close.
func (bulk) watch(e *Env, work func(store.Store) error) (cost measure.Cost, usage *measure.Usage, err error) {
	usage, err = e.watch(func() (err error) {
		cost, err = e.timed(store.Config{}, work)
		return err
	})
	return cost, usage, err
}

func (b bulk) record(r row, set *dataset, cost measure.Cost, usage *measure.Usage) {
	r.time("time", cost.Elapsed)
	r.figure("time/key", result.Nanoseconds, float64(cost.Elapsed)/float64(b.count))
	r.footprint(usage, set.bytes())
}

func loadCase(name string, b bulk, limit time.Duration) Case {
	return Case{Name: name, Disk: b.disk(), Steps: []Step{{Rows: []string{keysRow}, Run: func(e *Env) error { return b.load(e, limit) }}}}
}

// load stops once limit has passed, since some stores would take days.
func (b bulk) load(e *Env, limit time.Duration) error {
	set := b.rows(e)
	batch, commits, loaded := set.newBatch(fillBatch), measure.NewLatencies(), 0
	cost, usage, err := b.watch(e, func(s store.Store) (err error) {
		write := timeCommits(s.Write, commits)
		for start := time.Now(); err == nil && loaded < b.count && (loaded == 0 || time.Since(start) < limit); {
			end := min(loaded+fillBatch, b.count)
			err, loaded = batch.put(write, loaded, end, 0), end
		}
		return err
	})
	if err != nil {
		return err
	}
	r := e.row(keysRow)
	if loaded == b.count {
		b.record(r, set, cost, usage)
		r.ratio("disk ÷ data", int64(usage.Disk.Last()), set.bytes())
	} else {
		r.bounds(true).time("time", limit)
		r.details().figure("keys in the time allowed", result.Done, float64(loaded))
	}
	r.percentiles(commits, result.P999)
	return e.use(store.Config{}, func(s store.Store) (err error) {
		reader := set.newReader(e.Seed)
		for i := 0; i < thousand && err == nil; i++ {
			err = reader.get(s, set.id(reader.random.Below(loaded)), 0)
		}
		return err
	})
}

func hugeCases(name string, b bulk) []Case {
	return []Case{
		{Name: name, Disk: b.disk(), NotByDefault: onDefaultsOnly, Steps: []Step{{Rows: []string{commitRow}, Run: b.commit}}},
		{Name: name + "-killed", Disk: b.disk(), NotByDefault: onDefaultsOnly, Steps: []Step{
			{Rows: []string{recoverRow}, Run: b.dieMidway},
			{Rows: []string{recoverRow}, Run: b.recover},
		}},
	}
}

// stream puts one version of every row in one transaction, and calls midway halfway through.
func stream(s store.Store, set *dataset, version int, midway func()) error {
	streamer, ok := s.(store.Streamer)
	if !ok {
		return unavailable("its transactions must fit in memory")
	}
	return streamer.Stream(func(yield func(key, value []byte) bool) {
		var key []byte
		for i := range set.count {
			if i == set.count/2 {
				midway()
			}
			id := set.id(i)
			if key = set.keys.Append(key[:0], id); !yield(key, set.values.At(id, version)) {
				return
			}
		}
	})
}

func (b bulk) commit(e *Env) error {
	set := b.rows(e)
	cost, usage, err := b.watch(e, func(s store.Store) error { return stream(s, set, 0, func() {}) })
	if err != nil {
		return err
	}
	b.record(e.row(commitRow), set, cost, usage)
	return e.audit(set, allAt(0))
}

// dieMidway commits one row, which the doomed transaction then overwrites.
func (b bulk) dieMidway(e *Env) error {
	set := b.rows(e)
	return e.use(store.Config{}, func(s store.Store) error {
		if err := set.newBatch(1).put(s.Write, 0, 1, 0); err != nil {
			return err
		}
		return stream(s, set, 1, e.Sink.Die)
	})
}

// recover expects that one row as it was, and nothing else.
func (b bulk) recover(e *Env) error {
	set := b.rows(e)
	start, kept := time.Now(), set.id(0)
	err := e.use(store.Config{}, func(s store.Store) error {
		e.row(recoverRow).time("Open", time.Since(start))
		return set.newReader(e.Seed).audit(s, func(id int) int {
			if id == kept {
				return 0
			}
			return absent
		})
	})
	size, sizeErr := system.DiskUse(e.Dir)
	e.row(recoverRow).bytes("disk after Close", size)
	return errors.Join(err, sizeErr)
}

// idleCase opens a store of a thousand small keys, uses it once, and leaves it.
func idleCase(d time.Duration) Case {
	const row = "idle"
	small := bulk{thousand, 48}
	fill := func(e *Env) error {
		return e.use(store.Config{}, func(s store.Store) error { return small.rows(e).newBatch(100).load(s.Write) })
	}
	watch := func(e *Env) error {
		set := small.rows(e)
		batch, reader := set.newBatch(1), set.newReader(e.Seed)
		harness, err := measure.Baseline()
		if err != nil {
			return err
		}
		return e.use(store.Config{}, func(s store.Store) error {
			if err := errors.Join(batch.put(s.Write, 0, 1, 0), reader.audit(s, allAt(0))); err != nil {
				return err
			}
			before, beforeErr := system.CPUTime()
			time.Sleep(d)
			after, afterErr := system.CPUTime()
			anonymous, memoryErr := measure.Anonymous()
			size, diskErr := system.DiskUse(e.Dir)
			if err := errors.Join(beforeErr, afterErr, memoryErr, diskErr); err != nil {
				return err
			}
			r := e.row(row)
			r.bytes("memory", max(anonymous-harness, 0))
			r.bytes("disk", size)
			r.figure("CPU per second", result.Nanoseconds, float64(after-before)/d.Seconds())
			return nil
		})
	}
	return Case{Name: "small-store", NotByDefault: onDefaultsOnly, Steps: []Step{{Run: fill}, {Rows: []string{row}, Run: watch}}}
}
