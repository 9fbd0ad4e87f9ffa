package experiment

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

const walkRow, deleteParentRow = "walk", "delete-parent"

// childKeys are the keys of every child bucket, in order.
var childKeys = [...][]byte{[]byte("created"), []byte("email"), []byte("name")}

// nesting is the work on many small buckets inside one parent.
type nesting struct {
	names  []string // They are in order.
	values *data.Values
}

func bucketsCase(s Sizes) Case {
	run := func(e *Env) error {
		n := nesting{make([]string, s["busy.buckets"]), data.NewValues(e.Seed, 32)}
		for i := range n.names {
			n.names[i] = string(data.NumberedKeys{}.Append(nil, i))
		}
		return n.run(e, s.duration("busy.time"))
	}
	return Case{
		Name: "buckets", Disk: s["busy.buckets"] * 2 * thousand, NotByDefault: []string{"badger-tuned", "pebble", "pebble-tuned"},
		Steps: []Step{{Rows: []string{walkRow, deleteParentRow}, Run: run}},
	}
}

// nested adapts work to a store that may have no nested buckets.
func nested(work func(store.Nester) error) func(store.Store) error {
	return func(s store.Store) error {
		nester, ok := s.(store.Nester)
		if !ok {
			return unavailable("it has no nested buckets")
		}
		return work(nester)
	}
}

func (n nesting) run(e *Env, duration time.Duration) error {
	if err := e.use(store.Config{Unsynced: true}, nested(n.fill)); err != nil {
		return err
	}
	if err := e.use(store.Config{}, store.Store.Settle); err != nil {
		return err
	}
	err := e.use(store.Config{}, nested(func(s store.Nester) error {
		if err := errors.Join(system.Quiesce(e.Dir), n.walk(s)); err != nil {
			return err
		}
		return e.repeat(duration, loop{row: walkRow, op: func() error { return n.walk(s) }, items: len(n.names)})
	}))
	if err != nil || !e.wants(deleteParentRow) {
		return err
	}
	cost, err := e.timed(store.Config{}, nested(store.Nester.DeleteParent))
	if err != nil {
		return err
	}
	e.row(deleteParentRow).time("time", cost.Elapsed)
	return e.use(store.Config{}, nested(nesting{}.walk))
}

func (n nesting) fill(s store.Nester) error {
	for first := 0; first < len(n.names); first += fillBatch {
		err := s.AddChildren(n.names[first:min(first+fillBatch, len(n.names))], func(i int) (rows []store.Op) {
			for field, key := range childKeys {
				rows = append(rows, store.Op{Key: key, Value: n.values.At((first+i)*len(childKeys)+field, 0)})
			}
			return rows
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// walk checks every name, key and value, and that the parent holds nothing else.
func (n nesting) walk(s store.Nester) error {
	want, seen, matches := len(n.names)*len(childKeys), 0, 0
	err := s.WalkChildren(func(child, key, value []byte) {
		inPlace := seen < want && string(child) == n.names[seen/len(childKeys)] && bytes.Equal(key, childKeys[seen%len(childKeys)])
		if inPlace && bytes.Equal(value, n.values.At(seen, 0)) {
			matches++
		}
		seen++
	})
	if err == nil && (seen != want || matches != want) {
		return fmt.Errorf("%w: the buckets have %d rows, of which %d are right, and should have %d", errWrongData, seen, matches, want)
	}
	return err
}
