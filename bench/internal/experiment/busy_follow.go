package experiment

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

// following compares a follower's reads with the writer's own, and a writer that is followed
// with one that is not. The two take turns, so that a change in the machine's speed hits both.
type following struct {
	count, turns int
	turn         time.Duration
}

func followCase(s Sizes) Case {
	f := following{s.count("busy.loaded"), s.count("busy.pairs"), s.duration("busy.time")}
	var others []string
	for _, kind := range store.Kinds() {
		if kind.Name != followedStore {
			others = append(others, kind.Name)
		}
	}
	return Case{Name: "follow", Disk: s["busy.loaded"] * 2 * thousand, NotByDefault: others, Steps: []Step{
		{Rows: []string{"get", "scan"}, Run: onlyDrey(func(e *Env) error { return e.once(f.read) })},
		{Rows: []string{"put"}, Run: onlyDrey(func(e *Env) error { return f.write(e, e.row("put"), store.Config{}, followerJob{}) })},
		{Rows: []string{"put-unsynced"}, Run: onlyDrey(func(e *Env) error {
			return f.write(e, e.row("put-unsynced"), store.Config{Unsynced: true}, followerJob{})
		})},
		{Rows: []string{"control"}, Run: onlyDrey(func(e *Env) error {
			return f.write(e, e.row("control"), store.Config{Unsynced: true}, followerJob{Spin: true})
		})},
		{Rows: []string{"lag"}, Run: onlyDrey(func(e *Env) error { return e.once(f.lag) })},
	}}
}

const followedStore = "drey"

func onlyDrey(run func(*Env) error) func(*Env) error {
	return func(e *Env) error {
		if e.Store != followedStore {
			return unavailable("only Drey with its defaults is followed")
		}
		return run(e)
	}
}

// A trial does its work for one turn, and returns the time that one thing took.
type trial func() (nanoseconds float64, err error)

func (f following) repeat(things int, op func() error) (nanoseconds float64, err error) {
	start := time.Now()
	count, err := measure.Repeat(f.turn, op)
	return float64(time.Since(start)) / float64(count*things), err
}

// compare records the median of each trial, and of their ratio in each pair of turns.
func (f following) compare(r row, thing, versus string, subject, base trial) error {
	trials, times := [2]trial{subject, base}, [2][]float64{}
	var ratios []float64
	for turn := range f.turns {
		for _, i := range [2]int{turn % 2, 1 - turn%2} {
			took, err := trials[i]()
			if err != nil {
				return err
			}
			times[i] = append(times[i], took)
		}
		ratios = append(ratios, times[0][turn]/times[1][turn])
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	r.figure("time/"+thing, result.Nanoseconds, median(times[0]))
	r.details().figure(versus+" time/"+thing, result.Nanoseconds, median(times[1]))
	r.figure("÷ "+versus, result.Times, median(ratios))
	return nil
}

// read has the follower in the writer's process, which shares nothing with it but the folder.
func (f following) read(e *Env) error {
	set := randomSet(e.Seed, f.count, 16, busyValueSize)
	if err := errors.Join(e.fillSettled(set), system.Quiesce(e.Dir)); err != nil {
		return err
	}
	return e.use(store.Config{}, func(writer store.Store) error {
		follower, err := store.FollowDrey(e.Dir)
		if err != nil {
			return err
		}
		defer follower.Close()
		reader := set.newReader(e.Seed)
		if err := errors.Join(reader.audit(writer, allAt(0)), reader.audit(follower, allAt(0))); err != nil {
			return err
		}
		gets := func(s store.Store) trial {
			return func() (float64, error) { return f.repeat(1, func() error { return reader.getRandom(s) }) }
		}
		scans := func(s store.Store) trial {
			return func() (float64, error) {
				return f.repeat(set.count, func() error { return reader.scan(s, 0, set.count) })
			}
		}
		return errors.Join(
			f.compare(e.row("get"), "op", "writer's", gets(follower), gets(writer)),
			f.compare(e.row("scan"), "row", "writer's", scans(follower), scans(writer)),
		)
	})
}

// write starts each turn with an empty store.
func (f following) write(e *Env, r row, config store.Config, job followerJob) error {
	set := randomSet(e.Seed, f.count, 16, busyValueSize)
	puts := func(followed bool) trial {
		return func() (took float64, err error) {
			err = e.once(func(e *Env) error {
				return e.use(config, func(s store.Store) error {
					work := func() (err error) {
						took, err = f.repeat(1, putInTurn(set, s))
						return err
					}
					if !followed {
						return work()
					}
					job.Dir = e.Dir
					_, err := followDuring(job, work)
					return err
				})
			})
			return took, err
		}
	}
	return f.compare(r, "op", "unfollowed", puts(true), puts(false))
}

// putInTurn returns an operation that puts the set's next row.
func putInTurn(set *dataset, s store.Store) func() error {
	var key []byte
	next := 0
	return func() error {
		id := set.id(next % set.count)
		key, next = set.keys.Append(key[:0], id), next+1
		return s.Put(key, set.values.At(id, 0))
	}
}

// lag has the writer commit as fast as it can, and the time among its rows.
func (f following) lag(e *Env) error {
	set := randomSet(e.Seed, f.count, 16, busyValueSize)
	return e.use(store.Config{Unsynced: true}, func(s store.Store) error {
		put := putInTurn(set, s)
		worst, err := followDuring(followerJob{Dir: e.Dir, WatchClock: true}, func() error {
			_, err := measure.Repeat(time.Duration(f.turns)*f.turn, func() error {
				return errors.Join(put(), s.Put(clockKey, binary.LittleEndian.AppendUint64(nil, uint64(time.Now().UnixNano()))))
			})
			return err
		})
		e.row("lag").time("worst lag", worst)
		return err
	})
}
