package table

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build writes a table whose keys share a prefix of the given size. A packed
// one is compressed and encrypted. It has fewer rows if it fills up.
func build(t *testing.T, packed bool, count, prefix, valueBytes int) (*Table, []row.Row) {
	dir, err := files.OpenDir(vfs.NewMemory(), "/", files.Limits{Mappings: 1, MappedBytes: 1 << 30, Descriptors: 1, CacheBytes: 8 << 20})
	noError(t, err)
	if packed {
		dir.Key, dir.Packer = make([]byte, seal.KeyBytes), compress.NewPacker(compress.S2, 0)
	}
	b := NewBuilder(dir, Limits{BlockBytes: MaxBlockBytes, TableBytes: maxFileBytes, Rows: count, BufferBytes: 1 << 20}, 0, false)
	if packed {
		b.PackWith(encoderFor(dir, func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 100) }))
	}
	rows := make([]row.Row, count)
	for i := range rows {
		rows[i] = row.Row{Key: fmt.Appendf(make([]byte, prefix), "%08d", i), Payload: bytes.Repeat([]byte{byte(i)}, valueBytes)}
		if b.Full(rows[i].Key) {
			rows = rows[:i]
			break
		}
		noError(t, b.Add(&rows[i], row.Hash(0, rows[i].Key)))
	}
	table, _, err := b.Finish()
	noError(t, errors.Join(err, b.Sync()))
	t.Cleanup(table.Close)
	return table, rows
}

// encoderFor returns an encoder that is learned from numbered texts.
func encoderFor(dir *files.Dir, text func(i int) []byte) *dictionary.Encoder {
	i := 0
	sample := func(yield func([]byte) bool) {
		for i++; yield(text(i)); i++ {
		}
	}
	return dir.Packer.Learner.Choose(dictionary.Task{Sample: sample, Guess: compress.Guess, Bytes: 1 << 20, FileBytes: 1 << 16})
}

func valueOf(t *testing.T, r *row.Row) []byte {
	value, err := r.Value(new(row.Arena))
	noError(t, err)
	return value
}

func ignore(*row.Row) error { return nil }

func TestEveryRowIsFoundAtRealSizes(t *testing.T) {
	for _, packed := range []bool{false, true} {
		widePages := map[bool]int{false: 5, true: 1}[packed] // plain, they are cut at pages
		for _, c := range []struct{ rows, prefix, value, directoryPages int }{{1, 0, 0, 1}, {9000, 20, 1000, widePages}, {20, 65520, 9, 1}} {
			table, rows := build(t, packed, c.rows, c.prefix, c.value)
			noError(t, table.Check(ignore))
			if got := table.opened.Load().directoryPages; got != c.directoryPages {
				t.Errorf("%+v: %d directory pages", c, got)
			}
			expect := func(move string, got *row.Row, i int) {
				if exists := i >= 0 && i < len(rows); exists != (got != nil) ||
					exists && (!bytes.Equal(got.Key, rows[i].Key) || !bytes.Equal(valueOf(t, got), rows[i].Payload)) {
					t.Fatalf("%+v: %s does not give row %d", c, move, i)
				}
			}
			get := func(key []byte) *row.Row {
				var found row.Row
				ok, err := table.Get(key, row.Hash(0, key), &found)
				if noError(t, err); !ok {
					return nil
				}
				return &found
			}
			var it Iterator
			it.Reset(table, Lazy)
			for i, r := range rows {
				absent := row.Successor(r.Key)
				expect("Get", get(r.Key), i)
				expect("Get of an absent key", get(absent), -1)
				expect("SeekGE", it.SeekGE(r.Key), i)
				expect("Next", it.Next(), i+1)
				expect("SeekLT", it.SeekLT(absent), i)
				expect("Prev", it.Prev(), i-1)
			}
			noError(t, it.Err())
		}
	}
}

func TestAWideRowSharesItsBlockOnlyWithinItsOwnPage(t *testing.T) {
	table, rows := build(t, false, 2000, 8, 1000)
	r, err := table.reader()
	noError(t, err)
	for n := range r.dataBlocks {
		start, end, locateErr := r.locate(n)
		stored, err := r.block(n, Strict)
		noError(t, errors.Join(locateErr, err))
		list, _ := r.restartsOf(stored)
		if count := list.count(); count > 1 && start/pageBytes != (end-1)/pageBytes {
			t.Fatalf("block %d has %d rows, from %d to %d", n, count, start, end)
		}
	}
	if most := int64(len(rows)*rows[0].Size()) * 105 / 100; table.FileBytes > most {
		t.Errorf("the table takes %d bytes, want at most %d", table.FileBytes, most)
	}
}

func TestATableEndsAtItsLastBlockNumber(t *testing.T) {
	table, rows := build(t, false, 3*largeUnits.maxDataBlocks(), 0, 1000)
	noError(t, table.Check(ignore))
	if got := table.opened.Load().dataBlocks; got != largeUnits.maxDataBlocks() {
		t.Errorf("it has %d blocks", got)
	}
	var found row.Row
	last := rows[len(rows)-1]
	if ok, err := table.Get(last.Key, row.Hash(0, last.Key), &found); !ok || !bytes.Equal(found.Payload, last.Payload) {
		t.Errorf("its last row is lost: %v", err)
	}
}

func TestCheckCatchesEveryFlippedByte(t *testing.T) {
	for _, packed := range []bool{false, true} {
		table, _ := build(t, packed, 6, 0, 1000)
		file, err := table.dir.Folder.OpenWritable(table.Name())
		noError(t, err)
		flip := func(at int64) {
			table.Close()
			var b [1]byte
			_, readErr := file.ReadAt(b[:], at)
			_, err := file.WriteAt([]byte{b[0] ^ 1<<(at%8)}, at)
			noError(t, errors.Join(readErr, err))
		}
		for at := range table.FileBytes {
			flip(at)
			if err := table.Check(ignore); !errors.Is(err, seal.ErrCorrupt) {
				t.Fatalf("byte %d of %d: %v", at, table.FileBytes, err)
			}
			flip(at)
		}
		noError(t, errors.Join(table.Check(ignore), file.Close()))
	}
}

func TestExpiriesNeverOverstate(t *testing.T) {
	const now = 1 << 20
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var histogram expiryHistogram
		rows, total := make(Expiries, 1+random.IntN(300)), int64(0)
		for i := range rows {
			rows[i] = ExpiryStep{At: now - 9 + random.Int64N(2<<random.IntN(40)), Bytes: 1 + random.Int64N(999)}
			histogram.add(rows[i].At, now, rows[i].Bytes)
			total += rows[i].Bytes
		}
		steps := histogram.steps()
		for _, step := range steps {
			excess, _ := steps.Lapsed(step.At)
			for _, r := range rows {
				if r.At <= step.At {
					excess -= r.Bytes
				}
			}
			if excess > 0 {
				t.Fatalf("%v overstates by %d at %d", steps, excess, step.At)
			}
		}
		if all, next := steps.Lapsed(1 << 50); all != total || next != row.Never || len(steps) > 17 {
			t.Fatalf("%v does not sum to %d in a few steps", steps, total)
		}
	}
}
