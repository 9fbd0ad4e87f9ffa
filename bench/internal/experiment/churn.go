package experiment

import (
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

var churn = Experiment{
	Name:    "churn",
	Summary: "Deleting, expiring and overwriting: whether disk comes back and latency stays flat",
	Cases: func(s Sizes) []Case {
		cases := []Case{queueCase(s)}
		for _, class := range []struct {
			name                 string
			valueSize, batchSize int
		}{{"small", 256, 10 * thousand}, {"large", 100 * thousand, 50}} {
			c := churning{
				count: int(s["churn.data"] / int64(16+class.valueSize)), valueSize: class.valueSize, batchSize: class.batchSize,
				slack: s["churn.slack"], wait: s.duration("churn.wait"),
			}
			expiring := c
			expiring.ttl = s.duration("churn.ttl")
			add := func(name, row string, disk int64, run func(*Env) error) {
				cases = append(cases, Case{
					Name: name + "-" + class.name, Disk: disk * s["churn.data"], Waits: row == idleRow,
					Steps: []Step{{Rows: []string{row}, Run: run}},
				})
			}
			add("overwrite", overwriteRow, 8, c.overwrite)
			add("delete", idleRow, 4, c.idle)
			add("delete-reopen", idleRow, 4, c.idleAfterReopen)
			add("expire", idleRow, 4, expiring.idle)
			add("expire-reopen", idleRow, 4, expiring.idleAfterReopen)
		}
		return cases
	},
}

const overwriteRow, idleRow = "five-times", "idle"

var churnConfig = store.Config{Churn: true}

type churning struct {
	count, valueSize, batchSize int
	slack                       int64
	wait                        time.Duration
	ttl                         time.Duration // if set, rows expire instead of being deleted
}

func (c churning) rows(e *Env) *dataset { return randomSet(e.Seed, c.count, 16, c.valueSize) }

func (c churning) overwrite(e *Env) error {
	const times = 5
	set := c.rows(e)
	batch, commits := set.newBatch(c.batchSize), measure.NewLatencies()
	var cost measure.Cost
	usage, err := e.watch(func() (err error) {
		cost, err = e.timed(churnConfig, func(s store.Store) (err error) {
			for version := 0; version <= times && err == nil; version++ {
				// In the same order each time, whole files would die together: too easy.
				set.order = data.NewShuffle(e.Seed+uint64(version), set.count)
				err = batch.put(timeCommits(s.Write, commits), 0, set.count, version)
			}
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	r := e.row(overwriteRow)
	r.time("time", cost.Elapsed)
	r.ratio("peak disk ÷ live", int64(usage.Disk.Max()), set.bytes())
	r.details().bytes("peak disk", int64(usage.Disk.Max()))
	r.percentiles(commits, result.P99)
	r.footprint(usage, (times+1)*set.bytes())
	return e.sample(set, allAt(times))
}

// One row in survivorStride outlives the rest.
const survivorStride = 20

func survivors(id int) int {
	if id%survivorStride == 0 {
		return 0
	}
	return absent
}

// discard loads, then deletes all but the survivors or gives them a short life.
func (c churning) discard(e *Env, s store.Store, set *dataset) (err error) {
	if c.ttl > 0 && !e.kind().Expiry {
		return unavailable("it has no expiry")
	}
	batch := set.newBatch(c.batchSize)
	if c.ttl == 0 {
		err = batch.load(s.Write)
	}
	for i := 0; i < set.count && err == nil; i++ {
		switch id := set.id(i); {
		case survivors(id) == absent && c.ttl == 0:
			err = batch.add(s.Write, id, store.Op{Delete: true})
		case survivors(id) == absent:
			err = batch.add(s.Write, id, store.Op{Value: set.values.At(id, 0), TTL: c.ttl})
		case c.ttl > 0:
			err = batch.add(s.Write, id, store.Op{Value: set.values.At(id, 0)})
		}
	}
	if err != nil {
		return err
	}
	return batch.commit(s.Write)
}

func (c churning) idle(e *Env) error {
	set := c.rows(e)
	return e.use(churnConfig, func(s store.Store) error {
		if err := c.discard(e, s, set); err != nil {
			return err
		}
		return c.await(e, s, set, time.Now().Add(c.ttl))
	})
}

func (c churning) idleAfterReopen(e *Env) error {
	set := c.rows(e)
	if err := e.use(churnConfig, func(s store.Store) error { return c.discard(e, s, set) }); err != nil {
		return err
	}
	since := time.Now().Add(c.ttl)
	return e.use(churnConfig, func(s store.Store) error { return c.await(e, s, set, since) })
}

// await leaves the store alone until its disk use is fair for the survivors. The
// clock starts at since, when the last of the others is gone.
func (c churning) await(e *Env, s store.Store, set *dataset, since time.Time) error {
	const expiryRounding = 2 * time.Millisecond
	time.Sleep(time.Until(since) + expiryRounding)
	live := int64((set.count+survivorStride-1)/survivorStride) * set.rowBytes()
	var disk measure.Curve
	for ; ; time.Sleep(c.wait / 300) {
		size, err := system.DiskUse(e.Dir)
		if err != nil {
			return err
		}
		waited, back := time.Since(since), size <= live*3/2+c.slack
		disk.Add(waited.Seconds(), float64(size))
		if back || waited >= c.wait {
			r := e.row(idleRow)
			r.bounds(!back).time("until disk is back", min(waited, c.wait))
			r.ratio("disk ÷ live then", size, live)
			r.series("disk", result.Bytes, "seconds", &disk)
			return set.newReader(e.Seed).audit(s, survivors)
		}
	}
}
