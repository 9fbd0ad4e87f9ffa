package tree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/vfs"
)

const modelKeys = 400

// modelled is a tree, and the values that it must hold.
type modelled struct {
	*testing.T
	config Config
	random *rand.Rand
	tree   *Tree
	want   map[string]string
}

func modelKey(n int) []byte { return fmt.Appendf(nil, "%c-shared-%03d", 'a'+n/100, n) }

func (m *modelled) noError(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *modelled) span() row.Span {
	start := m.random.IntN(modelKeys)
	return row.Span{Start: modelKey(start), End: modelKey(start + 1 + m.random.IntN(150))}
}

func (m *modelled) flush(id uint64) {
	mem, start, width := memtable.New(0, 0), m.random.IntN(modelKeys), 1+m.random.IntN(200)
	for i := range 50 {
		r := row.Row{Key: modelKey((start + m.random.IntN(width)) % modelKeys), Kind: row.Tombstone}
		if choice := m.random.IntN(80); choice == 0 {
			span := m.span()
			r = row.Row{Key: span.Start, Payload: span.End, Kind: row.RangeDelete}
			maps.DeleteFunc(m.want, func(key, _ string) bool { return span.Contains([]byte(key)) })
		} else if delete(m.want, string(r.Key)); choice > 9 {
			r.Kind, r.Payload = row.Inline, fmt.Append(nil, id, i)
			m.want[string(r.Key)] = string(r.Payload)
		}
		mem.Apply(r.Append(nil))
	}
	rows := new(Merged)
	rows.Reset(row.All)
	rows.AddMemtable(mem.Snapshot(), table.Lazy)
	out, err := m.config.Write(m.Context(), Rewrite{Rows: rows, Older: m.tree.Runs})
	m.noError(err)
	out.Run.ID = id
	m.install("a flush", New(append([]*Run{&out.Run}, m.tree.Runs...)...))
}

// merge does the first steps of a job over any runs and any span.
func (m *modelled) merge() {
	runs := m.tree.Runs[m.random.IntN(len(m.tree.Runs)):]
	job := &Job{Newest: runs[0].ID, Oldest: runs[m.random.IntN(len(runs))].ID, Span: m.span()}
	for steps := 0; steps < 3 && !job.Done(); steps++ {
		out, err := m.config.Step(m.Context(), m.tree, job, 0, nil)
		if m.noError(err); out == nil {
			return
		}
		next, err := m.tree.Replace(out)
		m.noError(err)
		m.install("Replace", next)
		job.Span.Start = out.Span.End
	}
}

func (m *modelled) install(change string, next *Tree) {
	if m.tree = next; !next.Ordered() {
		m.Fatalf("%s leaves a run out of order", change)
	}
	for n := range modelKeys {
		m.checkGet(change, next, modelKey(n))
	}
	for _, span := range []row.Span{row.All, m.span()} {
		var want []string
		for _, key := range slices.Sorted(maps.Keys(m.want)) {
			if span.Contains([]byte(key)) {
				want = append(want, key+m.want[key])
			}
		}
		var rows Merged
		rows.Reset(span)
		rows.AddRuns(next.Runs, table.Lazy)
		forward, backward := liveRows(rows.SeekGE(nil), rows.Next), liveRows(rows.SeekLT(row.MaxKey), rows.Prev)
		if slices.Reverse(backward); rows.Err() != nil || !slices.Equal(forward, want) || !slices.Equal(backward, want) {
			m.Fatalf("after %s, scans of %s give %q and %q, %v; want %q", change, span, forward, backward, rows.Err(), want)
		}
		if got := liveRows(rows.SeekGE(nil), nextByBlocks(&rows)); !slices.Equal(got, want) {
			m.Fatalf("after %s, a scan of %s by blocks gives %q; want %q", change, span, got, want)
		}
	}
}

// nextByBlocks returns a Next that takes what it can from Rest, as a scan does.
func nextByBlocks(rows *Merged) func() *row.Row {
	var rest []row.Row
	taken := 0
	return func() *row.Row {
		if taken == 0 {
			rest = rows.Rest()
		}
		if taken < len(rest) {
			taken++
			return &rest[taken-1]
		}
		rows.Skip(taken)
		taken = 0
		return rows.Next()
	}
}

func liveRows(r *row.Row, move func() *row.Row) (list []string) {
	for ; r != nil; r = move() {
		if r.Live(0) {
			list = append(list, string(r.Key)+string(r.Payload))
		}
	}
	return list
}

func TestNoChangeOfShapeChangesTheRows(t *testing.T) {
	sunk, dropped := 0, 0
	for seed := range uint64(6) {
		dir, err := files.OpenDir(vfs.NewMemory(), "/", files.Limits{Mappings: 1 << 20, MappedBytes: 1 << 30, Descriptors: 8})
		sizes := Sizes{Table: table.Limits{BlockBytes: 128, TableBytes: 4096, Rows: 16, BufferBytes: 4096}, MemtableBytes: 1024, LargeValueBytes: 99, StepBytes: 500}
		m := modelled{t, Config{Dir: dir, Sizes: sizes}, rand.New(rand.NewPCG(seed, 1)), New(), map[string]string{}}
		m.noError(err)
		for id := range uint64(30) {
			m.flush(id + 1)
			if next := m.tree.DropCovered(); next != m.tree {
				m.install("DropCovered", next)
				dropped++
			}
			if next := sizes.MoveDown(m.tree); next != m.tree {
				m.install("MoveDown", next)
				sunk++
			}
			if len(m.tree.Runs) > 0 {
				m.merge()
			}
		}
		for range 10 {
			m.reopen()
		}
	}
	if sunk == 0 || dropped == 0 {
		t.Errorf("the load sank tables %d times and dropped them %d times", sunk, dropped)
	}
}

// reopen replaces the tree with its listing's, after some Gets on that.
func (m *modelled) reopen() {
	listing, ok := List(m.config.Dir, m.tree.Encode())
	if !ok {
		m.Fatal("the tree does not decode")
	}
	used := map[*table.Table]bool{}
	for range m.random.IntN(2 * getsBeforeDecoding) {
		key := modelKey(m.random.IntN(modelKeys))
		part := listing.For(key)
		m.checkGet("List", part, key)
		maps.Copy(used, part.Tables())
	}
	whole := listing.Tree()
	if len(whole.Tables()) != len(m.tree.Tables()) {
		m.Fatalf("%d tables are listed as %d", len(m.tree.Tables()), len(whole.Tables()))
	}
	for t := range used {
		if !whole.Tables()[t] {
			m.Fatalf("%s was decoded twice, so one of the two would never be closed", t.Name())
		}
	}
	m.install("List", whole)
}

func (m *modelled) checkGet(change string, t *Tree, key []byte) {
	var r row.Row
	ok, _, err := t.Get(key, row.Hash(0, key), &r)
	if want, exists := m.want[string(key)]; err != nil || exists != (ok && r.Live(0)) || exists && string(r.Payload) != want {
		m.Fatalf("after %s, %s is %q, %v; want %q", change, key, r.Payload, err, want)
	}
}
