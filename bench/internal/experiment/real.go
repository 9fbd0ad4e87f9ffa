package experiment

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/gotree"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/rowfile"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

var realData = Experiment{
	Name:    "real",
	Summary: "Documents and index entries made from Go's source, which compress as real data does",
	Cases: func(s Sizes) []Case {
		const entryBytes = 60 // An index entry has about that many.
		return []Case{
			realCase(s, "documents", s["real.documents"], documentsUpTo(s["real.documents"])),
			realCase(s, "index", s["real.entries"]*entryBytes, func(tree fs.FS, seed uint64) ([]rowfile.Row, error) {
				return gotree.Index(tree, seed, s.count("real.entries"))
			}),
			noiseCase(s),
		}
	},
}

const realGetRow, realSeekRow, realScanRow = settled + "get", settled + "seek100", settled + "scan"

// Each of these rows gets a few keys over and over: before all other reads, and after.
const (
	hotFirstRow, hotLastRow = settled + "hot-first", settled + "hot-last"
	hotKeys                 = thousand
)

// rowMaker makes a data set from the Go tree.
type rowMaker func(tree fs.FS, seed uint64) ([]rowfile.Row, error)

func documentsUpTo(bytes int64) rowMaker {
	return func(tree fs.FS, seed uint64) ([]rowfile.Row, error) { return gotree.Documents(tree, seed, bytes) }
}

// noiseCase has the documents' keys and sizes, and random bytes for values. It shows
// what Drey's compression costs where it gains nothing.
func noiseCase(s Sizes) Case {
	c := realCase(s, "noise", s["real.documents"], func(tree fs.FS, seed uint64) ([]rowfile.Row, error) {
		rows, err := gotree.Documents(tree, seed, s["real.documents"])
		noise := rand.NewChaCha8([32]byte{byte(seed)})
		for _, row := range rows {
			_, _ = noise.Read(row.Value) // It cannot fail.
		}
		return rows, err
	})
	for _, kind := range store.Kinds() {
		if !slices.Contains([]string{"drey", "drey-fast", "drey-best"}, kind.Name) {
			c.NotByDefault = append(c.NotByDefault, kind.Name)
		}
	}
	return c
}

// realSet is the work on one data set.
type realSet struct {
	makeRows rowMaker
	duration time.Duration
}

func realCase(s Sizes, name string, bytes int64, makeRows rowMaker) Case {
	r := realSet{makeRows, s.duration("real.time")}
	reads := []string{hotFirstRow, realGetRow, realSeekRow, realScanRow, hotLastRow}
	return Case{
		Name: name, Disk: 3 * bytes, Looped: reads,
		Steps: []Step{realLoadStep("load-1k", thousand), realLoadStep("load-10k", 10*thousand), {Rows: reads, Run: r.readSettled}},
		Prepare: func(e *Env) error {
			if err := r.makeOnce(e); err != nil || !e.wants(reads...) {
				return err
			}
			return withRows(e, settled, fillAndSettleRows)
		},
	}
}

func rowsPath(e *Env) string { return filepath.Join(e.Shared, "rows") }

// makeOnce saves the data set, unless the store before did. It runs in a process
// that measures nothing, so neither its time nor its memory is in any figure.
func (r realSet) makeOnce(e *Env) error {
	if _, err := os.Stat(rowsPath(e)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tree, err := gotree.Source()
	if err != nil {
		return err
	}
	rows, err := r.makeRows(tree, e.Seed)
	if err != nil {
		return err
	}
	if len(rows) <= seekRows {
		return fmt.Errorf("the Go tree gave only %d rows", len(rows))
	}
	if err := os.MkdirAll(e.Shared, 0o755); err != nil {
		return err
	}
	return rowfile.Write(rowsPath(e), rows, e.Seed)
}

// withRows does work on the data set in the folder of that name.
func withRows(e *Env, folder string, work func(*Env, *rowfile.File) error) error {
	rows, err := rowfile.Open(rowsPath(e))
	if err != nil {
		return err
	}
	return errors.Join(e.within(folder, func(e *Env) error { return work(e, rows) }), rows.Close())
}

// loadRows writes every row, in transactions as long as ops, which it overwrites.
func loadRows(write writeFunc, rows *rowfile.File, ops []store.Op) error {
	count := 0
	for row := range rows.Shuffled() {
		ops[count] = store.Op{Key: row.Key, Value: row.Value}
		count++
		if count < len(ops) {
			continue
		}
		if err := write(ops); err != nil {
			return err
		}
		count = 0
	}
	if count == 0 {
		return nil
	}
	return write(ops[:count])
}

// fillAndSettleRows is not timed, so it need not wait for the disk.
func fillAndSettleRows(e *Env, rows *rowfile.File) error {
	const batch = 4 * thousand // Badger's defaults take that many of the largest documents.
	err := e.use(store.Config{Unsynced: true}, func(s store.Store) error { return loadRows(s.Write, rows, make([]store.Op, batch)) })
	if err != nil {
		return err
	}
	return e.use(store.Config{}, store.Store.Settle)
}

func realLoadStep(row string, batch int) Step {
	return Step{Rows: []string{row}, Run: func(e *Env) error {
		return e.once(func(e *Env) error {
			return withRows(e, row, func(e *Env, rows *rowfile.File) error { return timeRowsLoad(e, e.row(row), rows, batch) })
		})
	}}
}

func timeRowsLoad(e *Env, load row, rows *rowfile.File, batch int) error {
	ops, commits := make([]store.Op, batch), measure.NewLatencies()
	clear(ops) // That makes the pages resident, so they count as the harness's.
	var cost measure.Cost
	usage, err := e.watch(func() (err error) {
		cost, err = e.timed(store.Config{}, func(s store.Store) error { return loadRows(timeCommits(s.Write, commits), rows, ops) })
		return err
	})
	if err != nil {
		return err
	}
	size, err := system.DiskUse(e.Dir)
	if err != nil {
		return err
	}
	load.time("time", cost.Elapsed)
	load.time("longest commit", commits.Percentile(100))
	load.percentiles(commits, "")
	load.memory(usage)
	load.size(size, rows.Bytes)
	return e.use(store.Config{}, func(s store.Store) error { return auditRows(s, rows) })
}

func (r realSet) readSettled(e *Env) error {
	return withRows(e, settled, func(e *Env, rows *rowfile.File) error {
		reader := newRowsReader(rows, e.Seed)
		// The store has sat idle while the others ran, and the system may have dropped its pages.
		if err := system.Warm(e.Dir); err != nil {
			return err
		}
		err := e.use(store.Config{}, func(s store.Store) error {
			err := errors.Join(system.Quiesce(e.Dir), e.repeat(r.duration, loop{row: hotFirstRow, op: reader.hot(s, 0)}))
			if err := errors.Join(err, auditRows(s, rows), sampleRows(s, rows, e.Seed)); err != nil {
				return err
			}
			return e.repeat(r.duration,
				loop{row: realGetRow, op: func() error { return reader.getNext(s) }, showAllocs: true},
				loop{row: realSeekRow, op: func() error { return reader.seekNext(s) }},
				loop{row: realScanRow, op: func() error { return reader.scan(s, nil, 0, rows.Count) }, items: rows.Count},
				loop{row: hotLastRow, op: reader.hot(s, 1)},
			)
		})
		if err != nil {
			return err
		}
		size, err := system.DiskUse(e.Dir)
		scan := e.row(realScanRow)
		scan.size(size, rows.Bytes)
		scan.details().bytes("data", rows.Bytes)
		scan.details().figure("rows", result.Count, float64(rows.Count))
		return err
	})
}
