package salvage

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// A loss is keys whose rows in one file cannot be read.
type loss struct {
	file string
	span row.Span
	err  error
	// stale is set if an older row in the span was copied in their place.
	stale bool
}

// A layer is the readable rows of the log, or of one run.
type layer struct {
	row     *row.Row // nil at the end
	next    func() (*row.Row, bool)
	deletes row.Deletes // or nil
	// gaps is the losses that the layer passed to reach its row.
	gaps []*loss
}

func (l *layer) advance() {
	l.gaps = l.gaps[:0]
	l.row, _ = l.next()
}

// deletesAll reports whether a range delete of the layer hides all of span.
func (l *layer) deletesAll(span row.Span) bool {
	for key := span.Start; row.Less(key, span.End); {
		if l.deletes == nil {
			return false
		}
		around, deleted := l.deletes.Around(key)
		if !deleted {
			return false
		}
		key = around.End
	}
	return true
}

// mergeRows visits the newest readable row of each key, in order, if it is
// live. Unlike tree.Merged it never seeks, since that needs intact indexes.
func (s *salvage) mergeRows(ctx context.Context, visit func(*row.Row) error) error {
	logged := s.logged.Snapshot()
	layers := []*layer{{deletes: logged.Deletes()}} // newest first
	sources := []iter.Seq[*row.Row]{func(yield func(*row.Row) bool) {
		var rows tree.Merged
		rows.Reset(row.All)
		rows.AddMemtable(logged, table.Lazy)
		for r := rows.SeekGE(nil); r != nil && yield(r); {
			r = rows.Next()
		}
	}}
	for _, run := range s.tree.Runs {
		l := &layer{deletes: run}
		sources, layers = append(sources, s.readRun(run, l, layers)), append(layers, l)
	}
	for i, l := range layers {
		next, stop := iter.Pull(sources[i])
		defer stop()
		l.next = next
		l.advance()
	}
	for age := leastLayer(layers); age >= 0; age = leastLayer(layers) {
		if err := cmp.Or(ctx.Err(), s.shortage); err != nil {
			return err
		}
		if r := layers[age].row; r.Live(s.now) && surfaces(r.Key, layers[:age]) {
			if err := visit(r); err != nil {
				return err
			}
		}
		for _, older := range layers[age+1:] {
			if older.row != nil && bytes.Equal(older.row.Key, layers[age].row.Key) {
				older.advance()
			}
		}
		layers[age].advance()
	}
	return s.shortage
}

// readRun yields a run's readable rows, and records its gaps unless a newer
// layer has deleted all that they held.
func (s *salvage) readRun(run *tree.Run, l *layer, newer []*layer) iter.Seq[*row.Row] {
	return func(yield func(*row.Row) bool) {
		for _, slice := range run.Slices {
			for r, gap := range slice.Table.Salvage(slice.Span) {
				if gap != nil && vfs.IsTransient(gap.Err) {
					s.shortage = gap.Err
					return
				}
				if gap != nil && !slices.ContainsFunc(newer, func(n *layer) bool { return n.deletesAll(gap.Span) }) {
					lost := &loss{file: slice.Table.Name(), span: gap.Span, err: gap.Err}
					l.gaps, s.losses = append(l.gaps, lost), append(s.losses, lost)
				}
				if r != nil && !yield(r) {
					return
				}
			}
		}
	}
}

// leastLayer returns the newest of the layers with the least key, or -1.
func leastLayer(layers []*layer) int {
	least := -1
	for age, l := range layers {
		if l.row != nil && (least < 0 || row.Less(l.row.Key, layers[least].row.Key)) {
			least = age
		}
	}
	return least
}

// surfaces reports whether no newer layer deletes key. If so it marks the gaps
// that the key shows through.
func surfaces(key []byte, newer []*layer) bool {
	for _, l := range newer {
		if l.deletes != nil {
			if _, deleted := l.deletes.Around(key); deleted {
				return false
			}
		}
	}
	for _, l := range newer {
		for _, gap := range l.gaps {
			gap.stale = gap.stale || gap.span.Contains(key)
		}
	}
	return true
}
