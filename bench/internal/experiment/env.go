package experiment

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
)

// Env is what a step works with.
type Env struct {
	Dir    string
	Shared string // It is a folder that all stores of the case may make and use.
	Store  string
	Seed   uint64
	Round  int      // from 1
	Wanted []string // the rows to measure
	Sink   Sink
	// Loop, if set, times the looped rows in place of the step's own timer.
	Loop func(row string, op func() error)
}

// Sink takes what a step has to tell.
type Sink interface {
	Figure(result.Figure)
	Series(result.Series)
	// Die ends the process as a kill does, and counts the step as done.
	Die()
}

func (e *Env) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(e.Wanted, row) })
}

// in returns e with a folder of its own, which an earlier step may have filled.
func (e *Env) in(name string) (*Env, error) {
	inner := *e
	inner.Dir = filepath.Join(e.Dir, name)
	return &inner, os.MkdirAll(inner.Dir, 0o755)
}

// within does work in the folder of that name.
func (e *Env) within(name string, work func(*Env) error) error {
	inner, err := e.in(name)
	if err != nil {
		return err
	}
	return work(inner)
}

// once does work in an empty folder, and removes it.
func (e *Env) once(work func(*Env) error) error {
	const name = "once"
	return errors.Join(e.within(name, work), os.RemoveAll(filepath.Join(e.Dir, name)))
}

func (e *Env) kind() store.Kind {
	kind, _ := store.Find(e.Store)
	return kind
}

func (e *Env) open(c store.Config) (store.Store, error) {
	c.Dir = e.Dir
	return e.kind().Open(c)
}

// use opens the store, does work and closes it.
func (e *Env) use(c store.Config, work func(store.Store) error) error {
	s, err := e.open(c)
	if err != nil {
		return err
	}
	return errors.Join(work(s), s.Close())
}

// timed is use, and returns the cost of the work and of Close.
func (e *Env) timed(c store.Config, work func(store.Store) error) (cost measure.Cost, err error) {
	s, err := e.open(c)
	if err != nil {
		return cost, err
	}
	err = cost.Add(func() error { return errors.Join(work(s), s.Close()) })
	return cost, err
}

// timedFloor is timed for a plain file that starts with that many zeros.
func (e *Env) timedFloor(c store.Config, zeros int, work func(store.Writer) error) (cost measure.Cost, err error) {
	c.Dir = e.Dir
	file, err := store.CreateFile(c, zeros)
	if err != nil {
		return cost, err
	}
	err = cost.Add(func() error { return errors.Join(work(file), file.Close()) })
	return cost, err
}

// watch returns what work used. The harness must have made its data by now.
func (e *Env) watch(work func() error) (*measure.Usage, error) {
	monitor, err := measure.Watch(e.Dir)
	if err != nil {
		return nil, err
	}
	err = work()
	usage, stopErr := monitor.Stop()
	return usage, errors.Join(err, stopErr)
}

// loop is a row that repeats one operation for a while.
type loop struct {
	row        string
	op         func() error
	items      int  // if set, op handles that many items, and the figures are for one
	showAllocs bool // put allocs/op in the short tables too
}

func (e *Env) repeat(d time.Duration, loops ...loop) error {
	for _, l := range loops {
		if !e.wants(l.row) {
			continue
		}
		if e.Loop != nil {
			e.Loop(l.row, l.op)
			continue
		}
		runtime.GC() // so that no row pays for the garbage of the one before
		var cost measure.Cost
		var count int
		err := cost.Add(func() (err error) {
			count, err = measure.Repeat(d, l.op)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", l.row, err)
		}
		if l.items > 0 {
			e.row(l.row).cost("row", cost, count*l.items, l.showAllocs)
		} else {
			e.row(l.row).cost("op", cost, count, l.showAllocs)
		}
	}
	return nil
}

// unavailable says why a store or a system cannot do a step.
type unavailable string

func (u unavailable) Error() string      { return string(u) }
func (unavailable) Is(target error) bool { return target == errors.ErrUnsupported }
