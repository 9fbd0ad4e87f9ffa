package experiment

import (
	"errors"
	"time"

	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

var open = Experiment{
	Name:    "open",
	Summary: "Open and the first Get on a store of many small keys",
	Cases: func(s Sizes) []Case {
		o := opening{s.count("open.keys"), s.count("open.gets"), s.count("open.tail"), s.duration("open.wait")}
		return []Case{{
			Name: "sorted", Prepare: o.fill, Disk: 70 * (s["open.keys"] + tails*s["open.tail"]),
			Steps: []Step{
				{Rows: []string{warmRow, getsRow}, Run: func(e *Env) error { return system.Warm(e.Dir) }},
				{Rows: []string{warmRow}, Run: o.rehearse},
				{Rows: []string{warmRow}, Run: func(e *Env) error { return o.firstGet(e, warmRow, o.count/2, 0) }},
				{Rows: []string{getsRow}, Run: o.randomGets},
				{Rows: []string{killedRow}, Run: o.writeAndDie},
				{Rows: []string{killedRow}, Run: func(e *Env) error { return o.firstGet(e, killedRow, o.tailStart(e)+o.tail-1, e.Round) }},
				{Rows: []string{coldRow}, Run: o.cold},
			},
		}}
	},
}

const warmRow, getsRow, killedRow, coldRow = "warm", "random-gets", "after-kill", "cold"

const fillBatch = 10 * thousand

// tails is how many rounds append before one has to overwrite.
const tails = 10

// opening fills count keys once. Each round appends a tail of its own, so that
// an earlier round can neither hide a lost write nor leave garbage to merge.
type opening struct {
	count, gets, tail int
	wait              time.Duration // for a rival's random Gets
}

func (o opening) rows(e *Env) *dataset {
	set := randomSet(e.Seed, o.count+tails*o.tail, 16, 16)
	set.order = nil
	return set
}

func (o opening) tailStart(e *Env) int { return o.count + max(e.Round-1, 0)%tails*o.tail }

func (o opening) fill(e *Env) error {
	err := e.use(store.Config{Unsynced: true, Sorted: true}, func(s store.Store) error {
		return o.rows(e).newBatch(fillBatch).put(s.Write, 0, o.count, 0)
	})
	if err != nil {
		return err
	}
	// A store may replay the fill's log at its next Open, which no round should pay for.
	return e.use(store.Config{}, func(store.Store) error { return nil })
}

// rehearse does the warm row untimed. While gigabytes are read in, the system may
// drop the very pages that it needs, the program's own among them.
func (o opening) rehearse(e *Env) error {
	return e.use(store.Config{}, func(s store.Store) error { return o.rows(e).newReader(e.Seed).get(s, o.count/2, 0) })
}

func (o opening) firstGet(e *Env, row string, id, version int) error {
	reader := o.rows(e).newReader(e.Seed)
	start := time.Now()
	return e.use(store.Config{}, func(s store.Store) error {
		if err := reader.get(s, id, version); err != nil {
			return err
		}
		e.row(row).time("Open + Get", time.Since(start))
		return nil
	})
}

func (o opening) cold(e *Env) error {
	if err := errors.Join(system.Quiesce(e.Dir), system.Evict(e.Dir)); err != nil {
		return err
	}
	return o.firstGet(e, coldRow, o.count/2, 0)
}

// randomGets may stop a rival early, which can only understate its memory.
func (o opening) randomGets(e *Env) error {
	reader := o.rows(e).newReader(e.Seed)
	var elapsed time.Duration
	gets, isRival := 0, e.kind().Role == result.Rival
	usage, err := e.watch(func() error {
		return e.use(store.Config{}, func(s store.Store) (err error) {
			start := time.Now()
			for gets < o.gets && err == nil && (!isRival || elapsed < o.wait) {
				for end := min(gets+thousand, o.gets); gets < end && err == nil; gets++ {
					err = reader.get(s, reader.random.Below(o.count), 0)
				}
				elapsed = time.Since(start)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	r := e.row(getsRow)
	r.bounds(gets < o.gets).memory(usage)
	r.details().time("time/op", elapsed/time.Duration(gets))
	r.details().figure("Gets", result.Done, float64(gets))
	r.details().bytes("size on disk", int64(usage.Disk.Last()))
	return nil
}

func (o opening) writeAndDie(e *Env) error {
	return e.use(store.Config{Sorted: true}, func(s store.Store) error {
		err := o.rows(e).newBatch(fillBatch).put(s.Write, o.tailStart(e), o.tailStart(e)+o.tail, e.Round)
		if err == nil {
			e.Sink.Die()
		}
		return err
	})
}
