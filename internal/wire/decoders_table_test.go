package wire_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/wire"
)

// unit is the place of a table's block, page or footer, checksum included.
type unit struct{ start, end int }

func unitsOf(file []byte) (units []unit) {
	const pageBytes, sealedFooterBytes, otherBlocks = 4096, 40, 3
	number := func(at int) int { return int(binary.LittleEndian.Uint32(file[at:])) }
	footer := len(file) - sealedFooterBytes
	dataBlocks, pages := number(footer+8), number(footer+12)
	for n := range dataBlocks + otherBlocks {
		units = append(units, unit{number(pages + 4*n), number(pages + 4*n + 4)})
	}
	for at := pages; at < footer; at += pageBytes {
		units = append(units, unit{at, at + pageBytes})
	}
	return append(units, unit{footer, len(file)})
}

// FuzzTable patches one unit (a data block, an index node, the value refs, a
// directory or hash page, or the footer), seals it again, and reads every way.
func FuzzTable(f *testing.F) {
	dir := folder("", nil)
	builder := table.NewBuilder(dir, table.Limits{BlockBytes: 128, BufferBytes: 4096}, 0, false)
	var keys [][]byte
	for i := range 16 {
		r := row.Row{Key: fmt.Appendf(nil, "key %02d", i), Kind: row.Kind(i % 2), Payload: blob.Pointer{File: 1, Length: 9}.Append(nil)}
		keys = append(keys, r.Key)
		must(0, builder.Add(&r, row.Hash(0, r.Key)))
	}
	built, _, err := builder.Finish()
	must(0, err)
	var meta wire.Encoder
	built.Encode(&meta)
	intact, sealer := contents(dir, built.Name()), seal.New(nil, built.Ref.ID)
	units := unitsOf(intact)
	for i := range units {
		f.Add(uint8(i), uint16(0), []byte{})
		for at := range 20 {
			f.Add(uint8(i), uint16(at), []byte{0xFF})
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		file, u := bytes.Clone(intact), units[int(which)%len(units)]
		end := u.end - sealer.Overhead()
		copy(file[u.start+int(at)%(end-u.start):end], patch)
		sealer.Seal(file[:end], u.start, int64(u.start))
		var patched table.Table
		d := wire.NewDecoder(meta)
		patched.Decode(folder(built.Name(), file), &d)
		defer patched.Close()
		guard(t, file, func() {
			err := patched.Check(func(*row.Row) error { return nil })
			if okOrCorrupt(t, err); err != nil && len(patch) == 0 {
				t.Fatalf("an intact table fails: %v", err)
			}
			readEveryWay(t, &patched, keys)
		})
	})
}

func readEveryWay(t *testing.T, from *table.Table, keys [][]byte) {
	for _, key := range keys {
		_, err := from.Get(key, row.Hash(0, key), new(row.Row))
		okOrCorrupt(t, err)
		_, err = from.Position(key)
		okOrCorrupt(t, err)
	}
	var it table.Iterator
	it.Reset(from, table.Lazy)
	for r := it.SeekGE(nil); r != nil; r = it.Next() {
		it.Rest(row.MaxKey)
	}
	for r := it.SeekLT(row.MaxKey); r != nil; r = it.Prev() {
		r.Expiry()
	}
	okOrCorrupt(t, it.Err())
	_, err := from.ValueRefs()
	okOrCorrupt(t, err)
	for r, gap := range from.Salvage(row.All) {
		if r == nil && gap == nil {
			t.Fatal("Salvage gave neither a row nor a gap")
		}
	}
}
