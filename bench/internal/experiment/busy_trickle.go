package experiment

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

const (
	trickleInterval = time.Second / 5
	trickleRowBytes = 16 + trickleValue
	trickleValue    = 300
	pageRows        = 50
)

// trickling reads pages of a settled store flat out while a few Puts arrive, to
// show how much writing those reads set off.
type trickling struct {
	count    int
	duration time.Duration
}

func trickleCase(s Sizes) Case {
	t := trickling{s.count("busy.settled") / trickleRowBytes, s.duration("busy.trickle")}
	return Case{Name: "trickle", Disk: 8 * s["busy.settled"], Steps: []Step{stepFromEmpty("page50", t.run)}}
}

func (t trickling) puts() int { return max(int(t.duration/trickleInterval), 1) }

func (t trickling) run(e *Env, r row) error {
	// The backup lies beside the store, since a store may refuse strange files in its folder.
	backup := e.Dir + "-backup"
	defer os.RemoveAll(backup)
	set := randomSet(e.Seed, t.count, 16, trickleValue)
	if err := e.fillSettled(set); err != nil {
		return err
	}
	var before writeCounts
	var firstBackup int64
	err := e.use(store.Config{}, func(s store.Store) (err error) {
		firstBackup, err = backUp(s, backup)
		if err != nil {
			return err
		}
		reader := set.newReader(e.Seed)
		if err := reader.audit(s, allAt(0)); err != nil {
			return err
		}
		before, err = countWrites(e.Dir)
		if err != nil {
			return err
		}
		return t.readAndPut(s, reader, r)
	})
	if err != nil {
		return err
	}
	after, err := countWrites(e.Dir)
	if err != nil {
		return err
	}
	r.details().bytes("data put", int64(t.puts())*set.rowBytes())
	r.writes(before, after)
	return e.use(store.Config{}, func(s store.Store) error {
		nextBackup, err := backUp(s, backup)
		if firstBackup > 0 {
			r.details().bytes("first backup", firstBackup)
			r.bytes("next backup", nextBackup)
		}
		return errors.Join(err, set.newReader(e.Seed).audit(s, set.overwritten(t.puts())))
	})
}

func (t trickling) readAndPut(s store.Store, reader *reader, r row) error {
	reader.acceptVersion(1)
	runtime.GC()
	start := time.Now()
	return together(2, func(i int) error {
		if i == 0 {
			return t.put(s, reader.set, start)
		}
		pages, err := measure.Repeat(t.duration, func() error { return reader.seek(s, pageRows) })
		if err == nil {
			r.time("time/op", time.Since(start)/time.Duration(pages))
		}
		return err
	})
}

// put overwrites random rows on a timetable that begins at start.
func (t trickling) put(s store.Store, set *dataset, start time.Time) error {
	for i := range t.puts() {
		time.Sleep(time.Until(start.Add(time.Duration(i) * trickleInterval)))
		id := set.id(i % set.count)
		if err := s.Put(set.keys.Append(nil, id), set.values.At(id, 1)); err != nil {
			return err
		}
	}
	return nil
}

// backUp returns the bytes that a backup wrote. That is zero if the store has
// no incremental backups, or if the system does not count.
func backUp(s store.Store, dir string) (written int64, err error) {
	b, ok := s.(store.Backuper)
	if !ok {
		return 0, nil
	}
	before, _ := system.ProcessIO()
	err = b.Backup(dir)
	after, _ := system.ProcessIO()
	return after.Passed - before.Passed, err
}
