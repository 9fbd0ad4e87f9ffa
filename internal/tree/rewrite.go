package tree

import (
	"context"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Config is where tables are written, and how large things may be.
type Config struct {
	Dir    *files.Dir
	Values *blob.Set
	Sizes
}

// Sizes scales the tree.
type Sizes struct {
	Table table.Limits
	// MemtableBytes is the memory that one flush empties. The policy measures
	// everything against it.
	MemtableBytes int64
	// A value of at least LargeValueBytes goes to a value file.
	LargeValueBytes int
	ValueFileBytes  int64
	// StepBytes is about how much one step of a merge writes.
	StepBytes int64
	// MinPackedBytes is the least that a table is taken to hold when a dictionary is
	// weighed against it. Tests raise it, so that tiny tables are packed too.
	MinPackedBytes int64
	// Cores is how many processors there are, and Crew who may use the others.
	Cores int
	Crew  *Crew
}

// Rewrite turns rows into tables. Flushes, spills and merges are all rewrites.
type Rewrite struct {
	Rows *Merged
	// Older is the runs beneath the result.
	Older []*Run
	// Private is set for a transaction's spill. More will lie beneath it than
	// Older, so it keeps every tombstone and range delete.
	Private bool
	Now     int64
	// Moves picks the large values to copy to a new file. Nil picks none.
	Moves func(*blob.File, blob.Pointer) bool
	// Copies is those that earlier rewrites have made, and that stay. It is only read.
	Copies Copies
	// CutAt, if set, is a key that no table straddles.
	CutAt []byte
	// Budget, if set, ends the rewrite early, after about so many bytes.
	Budget int64
	// Helpers is how many more cores it may use.
	Helpers int
}

// Output is the synced files that a rewrite made.
type Output struct {
	// Span is the keys that the files stand for.
	Span   row.Span
	Run    Run
	Values []*blob.File
	// Copies is those in Values that a later rewrite may point at.
	Copies Copies
}

// Discard removes the files, which no manifest may name.
func (out *Output) Discard(dir *files.Dir) {
	for _, s := range out.Run.Slices {
		s.Table.Close()
		_ = dir.Discard(s.Table.Name())
	}
	for _, file := range out.Values {
		file.Close()
		_ = dir.Discard(file.Name())
	}
}

// rewriter is a Rewrite under way.
type rewriter struct {
	*Config
	Rewrite
	out Output

	builder *table.Builder
	// encoder is nil unless the tables are packed.
	encoder *dictionary.Encoder
	// values is nil until a value needs it.
	values *blob.Writer
	// written is the size of the finished tables and of the values.
	written int64
	older   olderRuns
	// hides is the estimate of Slice.Hides for the table being built.
	hides int64

	// deleted is the deleted spans that have not yet been reached.
	deleted row.Spans
	// tombstones is the keys that stand for the deleted span being passed.
	tombstones [][]byte
	scratch    []byte
}

// writePart is Write on one goroutine.
func (c *Config) writePart(ctx context.Context, job Rewrite, encoder *dictionary.Encoder) (_ *Output, err error) {
	w := &rewriter{Config: c, Rewrite: job, encoder: encoder, out: Output{Span: job.Rows.span}}
	w.builder = table.NewBuilder(c.Dir, c.Table, job.Now, job.Private)
	w.older.reset(job.Older)
	w.deleted = job.Rows.DeletedIn(w.out.Span)
	done := false
	defer func() { // this also runs when a mapped page fails
		if !done {
			w.discard()
		}
	}()
	if err := w.copyRows(ctx); err != nil {
		return nil, err
	}
	if err := w.finishTable(); err != nil {
		return nil, err
	}
	if err := w.finishValues(); err != nil {
		return nil, err
	}
	if err := w.builder.Sync(); err != nil {
		return nil, err
	}
	done = true
	out := w.out // a pointer into w would keep the builder and the sources alive
	return &out, nil
}

func (w *rewriter) discard() {
	w.builder.Discard()
	if w.values != nil {
		w.values.Discard()
	}
	w.out.Discard(w.Dir)
}

func (w *rewriter) copyRows(ctx context.Context) error {
	const rowsPerPoll = 1024
	for r, count := w.Rows.SeekGE(nil), 0; r != nil; r, count = w.Rows.Next(), count+1 {
		if count%rowsPerPoll == 0 || r.Kind&^row.Packed != row.Inline {
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		if len(w.deleted)+len(w.tombstones) > 0 {
			if err := w.passDeletes(r.Key); err != nil {
				return err
			}
		}
		if err := w.makeRoom(r.Key); err != nil {
			return err
		}
		if w.Budget > 0 && w.written >= w.Budget {
			w.endAt(r.Key)
			return nil
		}
		if err := w.add(ctx, r); err != nil {
			return err
		}
	}
	if err := w.Rows.Err(); err != nil {
		return err
	}
	return w.passDeletes(row.MaxKey)
}

// endAt leaves key, and all after it, for another rewrite.
func (w *rewriter) endAt(key []byte) {
	w.out.Span = row.Span{Start: w.out.Span.Start, End: key}.Clone()
	if last := len(w.out.Run.Deletes) - 1; last >= 0 {
		deleted := &w.out.Run.Deletes[last].Span
		*deleted = deleted.Intersect(w.out.Span)
		if deleted.Empty() {
			w.out.Run.Deletes = w.out.Run.Deletes[:last]
		}
	}
}

// passDeletes writes what the deleted spans leave behind, up to key.
func (w *rewriter) passDeletes(key []byte) error {
	for {
		switch {
		case len(w.tombstones) > 0 && !row.Less(key, w.tombstones[0]):
			tombstone := row.Row{Key: w.tombstones[0], Kind: row.Tombstone}
			// A row of the same key takes the tombstone's place.
			w.tombstones = w.tombstones[1:]
			if !row.Less(tombstone.Key, key) {
				return nil
			}
			if err := w.makeRoom(tombstone.Key); err != nil {
				return err
			}
			if err := w.addTombstone(tombstone.Key); err != nil {
				return err
			}
		case len(w.tombstones) == 0 && len(w.deleted) > 0 && !row.Less(key, w.deleted[0].Start):
			w.keepDelete(w.deleted[0])
			w.deleted = w.deleted[1:]
		default:
			return nil
		}
	}
}

// keepDelete carries a range delete over. One that hides few rows becomes
// their tombstones, since those live on disk and range deletes in memory.
func (w *rewriter) keepDelete(span row.Span) {
	if !w.Private {
		if keys, few := w.older.fewKeys(span, w.Table.Rows); few {
			w.tombstones = keys
			return
		}
	}
	w.out.Run.Deletes = append(w.out.Run.Deletes, Delete{Span: span.Clone(), Hides: w.older.partlyCovered(span)})
}

// makeRoom finishes the table if key must not go into it.
func (w *rewriter) makeRoom(key []byte) error {
	if w.CutAt != nil && !row.Less(key, w.CutAt) {
		w.CutAt = nil
	} else if !w.builder.Full(key) {
		return nil
	}
	return w.finishTable()
}

func (w *rewriter) add(ctx context.Context, r *row.Row) error {
	if r.Kind != row.Inline || len(r.Payload) >= w.LargeValueBytes {
		if !r.Live(w.Now) {
			// Even an expired row must go on hiding what is beneath it.
			return w.addTombstone(r.Key)
		}
		var err error
		r, err = w.placeValue(ctx, r)
		if err != nil {
			return err
		}
	}
	hash := row.Hash(w.Dir.Seed, r.Key)
	w.hides += w.older.hiddenBy(r, hash)
	return w.addToTable(r, hash)
}

func (w *rewriter) addToTable(r *row.Row, hash uint64) error {
	// What comes before CutAt is too little to be worth a dictionary.
	if w.builder.Empty() && w.CutAt == nil {
		w.builder.PackWith(w.encoder)
	}
	return w.builder.Add(r, hash)
}

// addTombstone writes a tombstone unless it has nothing to hide, or a range
// delete of this run does that for it.
func (w *rewriter) addTombstone(key []byte) error {
	if last := len(w.out.Run.Deletes) - 1; last >= 0 && w.out.Run.Deletes[last].Span.Contains(key) {
		return nil
	}
	if !w.Private && !w.older.mayHold(key) {
		return nil
	}
	tombstone, hash := row.Row{Key: key, Kind: row.Tombstone}, row.Hash(w.Dir.Seed, key)
	w.hides += w.older.hiddenBy(&tombstone, hash)
	return w.addToTable(&tombstone, hash)
}

// placeValue returns the row to store for r, having written its value to a
// value file if it is large and inline, or is one that moves.
func (w *rewriter) placeValue(ctx context.Context, r *row.Row) (_ *row.Row, err error) {
	var to blob.Pointer
	switch {
	case r.Kind.IsPacked(), !r.Kind.IsPointer() && len(r.Body()) < w.LargeValueBytes, r.Kind.IsPointer() && w.Moves == nil:
		return r, nil
	case r.Kind.IsPointer():
		from, p, resolveErr := w.Values.Resolve(r.Body())
		if resolveErr != nil || !w.Moves(from, p) {
			return r, resolveErr
		}
		to, err = w.moveValue(ctx, from, p)
	default:
		to, err = w.writeValue(int64(len(r.Body())), func() (blob.Pointer, error) { return w.values.Append(r.Body()) })
	}
	if err != nil {
		return nil, err
	}
	w.scratch = row.Append(w.scratch[:0], row.Pointer, r.Key, to.Append(nil), r.Expiry())
	var placed row.Row
	placed.Decode(w.scratch)
	return &placed, nil
}

// moveValue returns a copy of the value at p, which it makes unless it knows of one.
func (w *rewriter) moveValue(ctx context.Context, from *blob.File, p blob.Pointer) (blob.Pointer, error) {
	if known, found := w.findCopy(original{from, p.Offset}); found {
		return known, nil
	}
	made, err := w.writeValue(p.Length, func() (blob.Pointer, error) { return w.values.Copy(ctx, from, p) })
	if err == nil {
		w.noteCopy(from, p, made)
	}
	return made, err
}

// writeValue calls write once there is a file for a value of that size.
func (w *rewriter) writeValue(size int64, write func() (blob.Pointer, error)) (blob.Pointer, error) {
	if err := w.openValues(size); err != nil {
		return blob.Pointer{}, err
	}
	p, err := write()
	w.written += p.Stored
	return p, err
}

// openValues readies a file for a value. One that is as large as a file gets its own,
// so that the garbage of others never makes it move.
func (w *rewriter) openValues(valueBytes int64) (err error) {
	if w.values != nil && max(w.values.Size(), valueBytes) >= w.ValueFileBytes {
		err = w.finishValues()
	}
	if w.values == nil && err == nil {
		w.values, err = blob.Create(w.Dir)
	}
	return err
}

func (w *rewriter) finishValues() error {
	values := w.values
	if values == nil {
		return nil
	}
	w.values, w.out.Values = nil, append(w.out.Values, values.File)
	return values.Finish()
}

func (w *rewriter) finishTable() error {
	if w.builder.Empty() {
		return nil
	}
	t, span, err := w.builder.Finish()
	if err != nil {
		return err
	}
	w.out.Run.Slices = append(w.out.Run.Slices, Slice{Table: t, Span: span, Share: 1, Hides: w.hides})
	w.written, w.hides = w.written+t.RowBytes, 0
	return nil
}
