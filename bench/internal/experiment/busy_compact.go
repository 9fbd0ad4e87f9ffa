package experiment

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/rowfile"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

// compressingStores are in this experiment for the compact case alone.
var compressingStores = []string{"drey-fast", "drey-best", "pebble-zstd"}

const compactRow, unsettledFolder = "documents", "unsettled"

// compactCase loads documents once for each store. Every timing settles a copy
// of that folder, so that all of them have the same work to do.
func compactCase(s Sizes) Case {
	return Case{
		Name: "compact", Disk: 5 * s["busy.documents"],
		NotByDefault: []string{"drey", "badger-tuned", "bbolt", "bbolt-tuned", "pebble", "pebble-tuned"},
		Prepare: func(e *Env) error {
			if err := (realSet{makeRows: documentsUpTo(s["busy.documents"])}).makeOnce(e); err != nil {
				return err
			}
			return withRows(e, unsettledFolder, fillUnsettled)
		},
		Steps: []Step{{Rows: []string{compactRow}, Run: func(e *Env) error {
			return withRows(e, unsettledFolder, func(loaded *Env, rows *rowfile.File) error { return compareCores(e, loaded.Dir, rows) })
		}}},
	}
}

// fillUnsettled leaves a settled store with a thin layer of writes over all its
// keys, so that settling it again rewrites everything. A plain load would leave
// as much or as little to do as its merges happened to.
func fillUnsettled(e *Env, rows *rowfile.File) error {
	const stride = 50
	if err := fillAndSettleRows(e, rows); err != nil {
		return err
	}
	return e.use(store.Config{Unsynced: true}, func(s store.Store) error {
		for id := 0; id < rows.Count; id += stride {
			row := rows.At(id)
			if err := s.Put(row.Key, row.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareCores changes which number of cores goes first from round to round.
func compareCores(e *Env, loaded string, rows *rowfile.File) error {
	var elapsed [2]time.Duration // The index is the number of cores, less one.
	for turn := range elapsed {
		i := (turn + e.Round) % len(elapsed)
		err := e.once(func(e *Env) (err error) {
			elapsed[i], err = settleCopy(e, loaded, rows, i+1)
			return err
		})
		if err != nil {
			return err
		}
	}
	r := e.row(compactRow)
	r.time("on one core", elapsed[0])
	r.time("on two cores", elapsed[1])
	r.figure("speedup", result.Speedup, float64(elapsed[0])/float64(elapsed[1]))
	return nil
}

// settleCopy sets GOMAXPROCS before Open, since a store may count its workers there.
func settleCopy(e *Env, loaded string, rows *rowfile.File, cores int) (time.Duration, error) {
	if err := errors.Join(os.CopyFS(e.Dir, os.DirFS(loaded)), system.Quiesce(e.Dir)); err != nil {
		return 0, err
	}
	runtime.GC()
	before, beforeErr := system.ProcessIO()
	usual := runtime.GOMAXPROCS(cores)
	cost, err := e.timed(store.Config{}, store.Store.Settle)
	runtime.GOMAXPROCS(usual)
	if err != nil {
		return 0, err
	}
	after, afterErr := system.ProcessIO()
	if cores == 1 && beforeErr == nil && afterErr == nil {
		e.row(compactRow).details().ratio("written ÷ data", after.Passed-before.Passed, rows.Bytes)
	}
	return cost.Elapsed, e.use(store.Config{}, func(s store.Store) error { return auditRows(s, rows) })
}
