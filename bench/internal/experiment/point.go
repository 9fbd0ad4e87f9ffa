package experiment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/dreydb/drey/bench/internal/store"
)

var point = Experiment{
	Name:    "point",
	Summary: "Small keys and values, one operation to a transaction",
	Floor:   "Put: write and fdatasync over zeros written beforehand (write alone if unsynced); load: appending and fdatasync; Get: a Go map",
	Cases: func(s Sizes) []Case {
		puts := s.count("point.puts")
		return []Case{
			puttingCase("put-synced", putting{count: puts, writers: 1}),
			puttingCase("put-parallel", putting{count: puts * parallelFactor, writers: parallelWriters}),
			puttingCase("put-unsynced", putting{count: puts * unsyncedFactor, writers: 1, unsynced: true}),
			optimisticCase(puts * parallelFactor),
			hotCase(s),
			readingCase(s, randomShape),
			readingCase(s, prefixShape),
			readingCase(s, bucketShape),
			twoReadersCase(s),
			writingCase(s),
		}
	},
}

const (
	parallelWriters = 16
	parallelFactor  = 4
	unsyncedFactor  = 25
)

var pointValueSizes = []int{64, 128, 256, 512}

func sizeRow(valueSize int) string { return fmt.Sprintf("%dB", valueSize) }

// together runs work in that many goroutines, or in this one if that is one.
func together(count int, work func(index int) error) error {
	if count == 1 {
		return work(0)
	}
	errs := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { errs[i] = work(i) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// putting is one Put to a transaction, with sequential keys.
type putting struct {
	count, writers int
	unsynced       bool
}

func puttingCase(name string, p putting) Case {
	c := Case{Name: name, Unsynced: p.unsynced, Disk: int64(p.count) * 4 * thousand}
	for _, size := range pointValueSizes {
		c.Steps = append(c.Steps, Step{Rows: []string{sizeRow(size)}, Run: func(e *Env) error { return p.run(e, size) }})
	}
	if p.writers == 1 {
		c.Floor = Step{Rows: c.Rows(), Run: p.floor}
	}
	return c
}

func (p putting) put(w store.Writer, set *dataset) error {
	return together(p.writers, func(first int) (err error) {
		var key []byte
		for id := first; id < p.count && err == nil; id += p.writers {
			key = set.keys.Append(key[:0], id)
			err = w.Put(key, set.values.At(id, 0))
		}
		return err
	})
}

func (p putting) run(e *Env, valueSize int) error {
	e, err := e.in(sizeRow(valueSize))
	if err != nil {
		return err
	}
	set := numberedSet(e.Seed, p.count, valueSize)
	cost, err := e.timed(store.Config{Unsynced: p.unsynced, Sorted: p.writers == 1}, func(s store.Store) error {
		store.ExpectWriters(s, p.writers)
		return p.put(s, set)
	})
	if err != nil {
		return err
	}
	e.row(sizeRow(valueSize)).cost("op", cost, p.count, false)
	return e.audit(set, allAt(0))
}

func (p putting) floor(e *Env) error {
	for _, size := range pointValueSizes {
		if !e.wants(sizeRow(size)) {
			continue
		}
		set := numberedSet(e.Seed, p.count, size)
		cost, err := e.timedFloor(store.Config{Unsynced: p.unsynced}, int(set.bytes()), func(w store.Writer) error { return p.put(w, set) })
		if err != nil {
			return err
		}
		e.row(sizeRow(size)).cost("op", cost, p.count, false)
	}
	return nil
}

// optimisticCase has each goroutine add to counters that no other touches.
func optimisticCase(transactions int) Case {
	const row, increments = "16-goroutines", 4
	run := func(e *Env) error {
		set := numberedSet(e.Seed, transactions/increments, 8)
		cost, err := e.timed(store.Config{Modifying: true}, func(s store.Store) error {
			m, ok := s.(store.Modifier)
			if !ok {
				return unavailable("it has no read-write transactions")
			}
			store.ExpectWriters(s, parallelWriters)
			return together(parallelWriters, func(first int) error { return increment(m, set, first, increments) })
		})
		if err != nil {
			return err
		}
		e.row(row).cost("op", cost, set.count*increments, false)
		return e.use(store.Config{}, func(s store.Store) (err error) {
			r, want := set.newReader(e.Seed), binary.BigEndian.AppendUint64(nil, increments)
			for id := 0; id < set.count && err == nil; id++ {
				err = r.expect(s, set.keys.Append(nil, id), want)
			}
			return err
		})
	}
	return Case{Name: "optimistic", Steps: []Step{{Rows: []string{row}, Run: run}}}
}

func increment(m store.Modifier, set *dataset, first, times int) error {
	var key, value []byte
	addOne := func(old []byte) []byte {
		var n uint64
		if len(old) == 8 {
			n = binary.BigEndian.Uint64(old)
		}
		value = binary.BigEndian.AppendUint64(value[:0], n+1)
		return value
	}
	for range times {
		for id := first; id < set.count; id += parallelWriters {
			key = set.keys.Append(key[:0], id)
			if err := m.Modify(key, addOne); err != nil {
				return err
			}
		}
	}
	return nil
}

const fresh, settled = "fresh-", "settled-"

// hotCase always gets the same key of 10,000.
func hotCase(sizes Sizes) Case {
	c := Case{Name: "get-hot", Disk: 50 * million}
	count, duration := min(10*thousand, sizes.count("point.keys")), sizes.duration("point.time")/2
	for _, size := range pointValueSizes {
		rows := []string{fresh + sizeRow(size), settled + sizeRow(size)}
		c.Steps = append(c.Steps, Step{Rows: rows, Run: func(e *Env) error {
			e, err := e.in(sizeRow(size))
			if err != nil {
				return err
			}
			set := numberedSet(e.Seed, count, size)
			return e.use(store.Config{Sorted: true}, func(s store.Store) error {
				get := set.newReader(e.Seed).hot(s)
				if err := set.newBatch(loadBatch).load(s.Write); err != nil {
					return err
				}
				if err := e.repeat(duration, loop{row: rows[0], op: get}); err != nil || !e.wants(rows[1]) {
					return err
				}
				if err := s.Settle(); err != nil {
					return err
				}
				return e.repeat(duration, loop{row: rows[1], op: get})
			})
		}})
	}
	c.Looped = c.Rows()
	return c
}
