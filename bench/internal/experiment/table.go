package experiment

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/system"
	"github.com/dreydb/drey/bench/internal/tablefile"
)

var table = Experiment{
	Name:    "table",
	Summary: "One sorted table, beneath the stores",
	Cases: func(s Sizes) []Case {
		t := tabling{s.count("table.rows"), s.duration("table.time")}
		return []Case{{
			Name: "hex", Disk: 150 * s["table.rows"], Looped: []string{readRow, randomReadRow, mergedRow},
			Steps: []Step{{Rows: []string{readRow, randomReadRow, rebuildRow, mergedRow}, Run: t.run}},
		}}
	},
	columns: func() (columns []Column) {
		for _, k := range tablefile.Kinds() {
			columns = append(columns, Column{Store: k.Store, Module: k.Module, Default: true})
		}
		return columns
	},
}

const readRow, randomReadRow, rebuildRow, mergedRow = "Read", "RandomRead", "ReadAndBuild", "ReadMerged"

type tabling struct {
	count    int
	duration time.Duration
}

// rows yields every stride-th row.
func (t tabling) rows(first, stride int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var key, value []byte
		for id := first; id < t.count; id += stride {
			if key, value = data.AppendHex(key[:0], id), data.AppendDecimal(value[:0], id); !yield(key, value) {
				return
			}
		}
	}
}

// tableRun is the state of one run. Table 0 holds every row.
type tableRun struct {
	tabling
	env    *Env
	format tablefile.Format
	want   tablefile.Digest
}

func (t tabling) run(e *Env) error {
	kinds := tablefile.Kinds()
	format, err := kinds[slices.IndexFunc(kinds, func(k tablefile.Kind) bool { return k.Name == e.Store })].Open(e.Dir)
	if err != nil {
		return err
	}
	r := &tableRun{tabling: t, env: e, format: format}
	for key, value := range t.rows(0, 1) {
		r.want.Add(key, value)
	}
	err = format.Build(t.rows(0, 1), t.count)
	for _, measureRows := range []func() error{r.read, r.rebuild, r.merge} {
		if err == nil {
			err = measureRows()
		}
	}
	return errors.Join(err, format.Close())
}

func (r *tableRun) check(read func(*tablefile.Digest) error) error {
	var got tablefile.Digest
	if err := read(&got); err != nil || got == r.want {
		return err
	}
	return fmt.Errorf("%w: the %d rows read are not the %d written", errWrongData, got.Rows, r.want.Rows)
}

func (r *tableRun) scan(table int) error {
	return r.check(func(d *tablefile.Digest) error { return r.format.Scan(table, d) })
}

func (r *tableRun) read() error {
	var key, want []byte
	right, random := false, data.NewRandom(r.env.Seed, 0)
	compare := func(value []byte) { right = bytes.Equal(value, want) }
	get := func() error {
		id := random.Below(r.count)
		key, want, right = data.AppendHex(key[:0], id), data.AppendDecimal(want[:0], id), false
		if err := r.format.Get(0, key, compare); err != nil || right {
			return err
		}
		return wrong(key, "is missing or has a wrong value")
	}
	size, err := system.DiskUse(r.env.Dir)
	if err := errors.Join(err, r.scan(0)); err != nil { // also the warm-up
		return err
	}
	err = r.env.repeat(r.duration,
		loop{row: readRow, op: func() error { return r.scan(0) }, items: r.count},
		loop{row: randomReadRow, op: get},
	)
	r.env.row(readRow).bytes("size on disk", size)
	return err
}

func (r *tableRun) rebuild() error {
	if !r.env.wants(rebuildRow) {
		return nil
	}
	var cost measure.Cost
	copies := 0
	for ; cost.Elapsed < r.duration; copies++ {
		if err := cost.Add(func() error { return r.format.Copy(0) }); err != nil {
			return err
		}
		if err := errors.Join(r.scan(1), r.format.DropLast()); err != nil {
			return err
		}
	}
	r.env.row(rebuildRow).cost("row", cost, copies*r.count, false)
	return nil
}

// merge deals the rows out to five tables, so that every step changes table.
func (r *tableRun) merge() error {
	if !r.env.wants(mergedRow) {
		return nil
	}
	tables := []int{1, 2, 3, 4, 5}
	for first := range tables {
		if err := r.format.Build(r.rows(first, len(tables)), r.count/len(tables)+1); err != nil {
			return err
		}
	}
	merge := func() error { return r.check(func(d *tablefile.Digest) error { return r.format.Merge(tables, d) }) }
	if err := merge(); err != nil { // the warm-up
		return err
	}
	return r.env.repeat(r.duration, loop{row: mergedRow, op: merge, items: r.count})
}
