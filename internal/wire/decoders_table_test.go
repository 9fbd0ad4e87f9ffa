package wire_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/texttest"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/wire"
)

// unit is the place of a table's block, page or footer, checksum included.
type unit struct{ start, end int }

func unitsOf(t *table.Table, file []byte) (units []unit) {
	const pageBytes, otherBlocks = 4096, 3
	dictionaryBytes, sealedFooterBytes := int(t.DictionaryBytes), 40
	if t.Old {
		sealedFooterBytes = 28
	}
	number := func(at int) int { return int(binary.LittleEndian.Uint32(file[at:])) }
	footer := len(file) - sealedFooterBytes
	blocks, pages := number(footer+8)+otherBlocks, number(footer+12)
	if dictionaryBytes > 0 {
		units, blocks = append(units, unit{0, dictionaryBytes}), blocks+1
	}
	for n := range blocks {
		units = append(units, unit{number(pages + 4*n), number(pages + 4*n + 4)})
	}
	for at := pages; at < footer; at += pageBytes {
		units = append(units, unit{at, at + pageBytes})
	}
	return append(units, unit{footer, len(file)})
}

// A sampleTable is a small table that has every form of row.
type sampleTable struct {
	*table.Table
	file  []byte
	units []unit
	keys  [][]byte
	seed  uint64
}

func newSampleTable(method compress.Method) sampleTable {
	dir, random, language := folder("", nil), rand.New(rand.NewPCG(1, 1)), texttest.New(1, 4)
	builder := table.NewBuilder(dir, table.Limits{BlockBytes: 300, BufferBytes: 4096}, 0, false)
	if learner := compress.NewPacker(method, 0).Learner; learner != nil {
		builder.PackWith(learner.Choose(dictionary.Task{
			Sample: dictionary.Sample(language.Texts(random)), Guess: compress.Guess, Bytes: 1 << 20, FileBytes: 1 << 16,
		}))
	}
	var s sampleTable
	kinds := []row.Kind{row.Inline, row.Inline, row.Inline, row.Pointer, row.Expiring, row.Tombstone, row.Expiring | row.Pointer}
	for i := range 30 {
		r := row.Row{Key: append([]byte("a prefix that is shared/"), byte(i/12), byte(i)), Kind: kinds[i%len(kinds)]}
		r.Key = append(r.Key, language.Text(random, []int{0, 20, 3, 0, 12, 0, 1, 0, 0, 0, 0, 0, 230}[i%13])...)
		if r.Kind.Expires() {
			r.Payload = binary.LittleEndian.AppendUint64(nil, 99)
		}
		if r.Kind.IsPointer() {
			r.Payload = blob.Pointer{File: 1, Length: 9}.Append(r.Payload)
		} else if r.Kind != row.Tombstone {
			r.Payload = append(r.Payload, language.Text(random, i%3*20)...)
		}
		s.keys = append(s.keys, r.Key)
		must(0, builder.Add(&r, row.Hash(0, r.Key)))
	}
	built, _, err := builder.Finish()
	s.Table = must(built, err)
	s.file = contents(dir, s.Name())
	s.units = unitsOf(s.Table, s.file)
	return s
}

// sampleOfVersion1 is the smallest table of a store that has several blocks.
func sampleOfVersion1(store *enginetest.Version1) (s sampleTable) {
	stored := store.Files[enginetest.Closed]
	dir := folder(manifest.Name, stored[manifest.Name])
	state := must((&manifest.File{Dir: dir}).Load())
	listing, _ := tree.List(dir, state.Tree)
	for slice := range listing.Tree().Slices() {
		if t := slice.Table; t.RowBytes > 500 && (s.Table == nil || t.RowBytes < s.RowBytes) {
			s = sampleTable{Table: t, file: stored[t.Name()], keys: [][]byte{slice.Span.Start, slice.Span.End}}
		}
	}
	s.units, s.seed = unitsOf(s.Table, s.file), state.Seed
	return s
}

// FuzzTable patches one unit (a data block, an index node, the value refs, a copy of
// the dictionary, a directory or hash page, or the footer) of a plain, a packed or a
// dense table, or one of version 1, seals it again, and reads every way.
func FuzzTable(f *testing.F) {
	samples := []sampleTable{newSampleTable(compress.None), newSampleTable(compress.S2), newSampleTable(compress.Zstd)}
	for _, store := range enginetest.Version1Stores() {
		if store.Key == nil {
			samples = append(samples, sampleOfVersion1(store))
		}
	}
	for form, s := range samples {
		if (s.DictionaryBytes > 0) != (form > 0 && !s.Old) {
			f.Fatalf("table %d has a dictionary of %d bytes", form, s.DictionaryBytes)
		}
		for i := range s.units {
			f.Add(uint8(form), uint8(i), int16(0), []byte{})
			for at := -22; at < 20; at += 1 + form {
				f.Add(uint8(form), uint8(i), int16(at), []byte{0xFF})
			}
		}
	}
	f.Fuzz(func(t *testing.T, form, which uint8, at int16, patch []byte) {
		s := samples[int(form)%len(samples)]
		file, u, sealer := bytes.Clone(s.file), s.units[int(which)%len(s.units)], seal.New(nil, s.Ref.ID)
		end := u.end - sealer.Overhead()
		size := end - u.start
		copy(file[u.start+(int(at)%size+size)%size:end], patch) // a negative place counts from the end
		sealer.Seal(file[:end], u.start, int64(u.start))
		var meta wire.Encoder
		s.Encode(&meta)
		var patched table.Table
		d, dir := wire.NewDecoder(meta), folder(s.Name(), file)
		defer dir.Close()
		dir.Seed = s.seed
		patched.Decode(dir, &d)
		defer patched.Close()
		guard(t, file, func() {
			err := patched.Check(func(*row.Row) error { return nil })
			if okOrCorrupt(t, err); err != nil && len(patch) == 0 {
				t.Fatalf("an intact table fails: %v", err)
			}
			seekEveryWay(t, &patched, s.keys)
			scanEveryWay(t, &patched)
		})
	})
}

// use reads all of a row, if there is one, and reports whether there is.
func use(t *testing.T, r *row.Row) bool {
	if r != nil {
		r.Expiry()
		r.Size()
		new(table.Totals).AddRow(r)
		_, err := r.Value(new(row.Arena))
		okOrCorrupt(t, err)
	}
	return r != nil
}

func seekEveryWay(t *testing.T, from *table.Table, keys [][]byte) {
	var it table.Iterator
	for rank, key := range slices.Concat(keys, [][]byte{[]byte("a"), []byte("a prefix z")}) {
		var found row.Row
		ok, err := from.Get(key, row.Hash(0, key), &found)
		okOrCorrupt(t, err)
		if ok {
			use(t, &found)
			from.Footprint(&found)
		}
		_, err = from.Position(key)
		okOrCorrupt(t, err)
		// A failure ends an iterator, so each way starts afresh.
		for _, seek := range []func(){
			func() { _, _ = it.Before(key) },
			func() { _ = use(t, it.SeekRank(int64(rank))) && use(t, it.Next()) },
			func() { _ = use(t, it.SeekGE(key)) && use(t, it.Next()) },
			func() { _ = use(t, it.SeekLT(key)) && use(t, it.Prev()) },
		} {
			it.Reset(from, table.Lazy)
			seek()
			okOrCorrupt(t, it.Err())
		}
	}
}

func scanEveryWay(t *testing.T, from *table.Table) {
	var it table.Iterator
	for _, access := range []table.Access{table.Lazy, table.Strict} {
		it.Reset(from, access)
		for r := it.SeekGE(nil); use(t, r); r = it.Next() {
			it.Rest(row.MaxKey)
		}
		okOrCorrupt(t, it.Err())
		it.Reset(from, access)
		for r := it.SeekLT(row.MaxKey); use(t, r); r = it.Prev() {
		}
		okOrCorrupt(t, it.Err())
	}
	it.Reset(from, table.Lazy)
	sink := &table.Sink{Ends: new(atomic.Uint64), Edits: new(uint64)}
	for r := it.SeekGE(nil); r != nil; r = it.Next() {
		if it.AtBatchEnd() {
			use(t, it.Stream(nil, sink, func(_, _ []byte) bool { return true }))
		}
	}
	okOrCorrupt(t, it.Err())
	_, err := from.ValueRefs()
	okOrCorrupt(t, err)
	if from.DictionaryBytes > 0 {
		_, err := from.ExpandedDictionary()
		okOrCorrupt(t, err)
	}
	for r, gap := range from.Salvage(row.All) {
		if !use(t, r) && gap == nil {
			t.Fatal("Salvage gave neither a row nor a gap")
		}
	}
}
