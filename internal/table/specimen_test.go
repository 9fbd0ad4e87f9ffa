package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/texttest"
	"github.com/dreydb/drey/internal/vfs"
)

var language = texttest.New(1, 40)

// A specimen is a random table, and the sorted rows that it was given.
type specimen struct {
	*Table
	t      *testing.T
	random *rand.Rand
	rows   []row.Row
	// before has the totals of the rows before each, and then of them all.
	before []Totals
}

// eachSpecimen runs a test on so many tables of each form.
func eachSpecimen(t *testing.T, count int, test func(*specimen)) {
	for method, name := range []string{"plain", "packed", "dense"} {
		for _, key := range [][]byte{nil, make([]byte, seal.KeyBytes)} {
			for seed := range count {
				t.Run(fmt.Sprintf("%s,encrypted=%t,%d", name, key != nil, seed), func(t *testing.T) {
					s := &specimen{t: t, random: rand.New(rand.NewPCG(uint64(seed), uint64(method+len(key))))}
					dir, err := files.OpenDir(vfs.NewMemory(), "/", files.Limits{
						Mappings: s.oneOf64(0, 2, 2), MappedBytes: 1 << 30, Descriptors: 2, CacheBytes: s.oneOf64(0, 1<<20, 1<<20),
					})
					noError(t, err)
					t.Cleanup(dir.Close)
					dir.Key, dir.Packer = key, compress.NewPacker(compress.Method(method), 0)
					s.makeRows([]int{300, 300, 300, 40, 2, 1}[seed%6], seed%3 == 1)
					s.Table = s.write(dir, s.newEncoder(dir.Packer), func(add func(*row.Row)) {
						for i := range s.rows {
							add(&s.rows[i])
						}
					})
					test(s)
				})
			}
		}
	}
}

func (s *specimen) oneOf(options ...int) int       { return options[s.random.IntN(len(options))] }
func (s *specimen) oneOf64(options ...int64) int64 { return options[s.random.IntN(len(options))] }

// near returns a size at one of the limits, or just beside it.
func (s *specimen) near(limits ...int) int { return s.oneOf(limits...) - 1 + s.random.IntN(3) }

func (s *specimen) text(size int) []byte {
	switch s.random.IntN(8) {
	case 0:
		return texttest.Noise(s.random, size)
	case 1:
		return bytes.Repeat([]byte{byte(s.oneOf(0, 0xFF))}, size)
	}
	return language.Text(s.random, size)
}

// makeRows grows each key out of an earlier one. Most of the rows of a simple table
// are Inline and short.
func (s *specimen) makeRows(count int, simple bool) {
	stem := append([]byte{'k'}, s.text(s.oneOf(0, 0, 5, 60, 250, 300))...)
	keys := [][]byte{stem}
	for len(keys) < count {
		from := keys[s.random.IntN(len(keys))]
		shared, suffix := s.oneOf(len(from), len(stem), s.random.IntN(len(from))+1), 1+s.random.IntN(24)
		if !simple && s.random.IntN(4) == 0 {
			shared, suffix = s.oneOf(shared, s.near(minSharedBytes, 4*wordBytes, maxShortShared)), s.near(2, 8, maxShortSuffix, maxPackedSuffix, 400)
		}
		keys = append(keys, slices.Concat(from[:min(shared, len(from))], s.text(suffix)))
	}
	slices.SortFunc(keys, bytes.Compare)
	s.before = []Totals{{}}
	for _, key := range slices.CompactFunc(keys, bytes.Equal) {
		r, totals := row.Row{Key: key}, s.before[len(s.rows)]
		size := s.oneOf(0, 1, 3, s.near(dictionary.MinBytes, maxNarrow), s.random.IntN(80))
		if !simple || s.random.IntN(30) == 0 {
			r.Kind = []row.Kind{row.Inline, row.Inline, row.Pointer, row.Expiring, row.Expiring | row.Pointer, row.Tombstone}[s.random.IntN(6)]
		}
		if s.random.IntN(40) == 0 {
			size = s.near(wideRowBytes, maxShortPayload, dictionary.MaxBytes)
		}
		if r.Kind.Expires() {
			r.Payload = binary.LittleEndian.AppendUint64(nil, 1+s.random.Uint64N(1000))
		}
		switch {
		case r.Kind == row.Tombstone:
			totals.Tombstones++
		case r.Kind.IsPointer():
			size += 5000
			r.Payload = blob.Pointer{File: 1 + s.random.Uint64N(3), Length: int64(size)}.Append(r.Payload)
		default:
			r.Payload = append(r.Payload, s.text(size)...)
		}
		if r.Kind != row.Tombstone {
			totals.Keys, totals.Bytes = totals.Keys+1, totals.Bytes+int64(len(key)+size)
		}
		s.rows, s.before = append(s.rows, r), append(s.before, totals)
	}
}

// newEncoder returns nil if the packer does not compress.
func (s *specimen) newEncoder(p *compress.Packer) *dictionary.Encoder {
	if p.Learner == nil {
		return nil
	}
	e := p.Learner.Choose(dictionary.Task{Sample: dictionary.Sample(language.Texts(s.random)), Guess: compress.Guess, Bytes: 1 << 20, FileBytes: 1 << 17})
	if e == nil {
		s.t.Fatal("text got no dictionary")
	}
	return e
}

func (s *specimen) write(dir *files.Dir, e *dictionary.Encoder, fill func(add func(*row.Row))) *Table {
	b := NewBuilder(dir, Limits{BlockBytes: s.oneOf(64, 700, MaxBlockBytes, MaxBlockBytes), BufferBytes: 4096}, 0, false)
	b.PackWith(e)
	fill(func(r *row.Row) { noError(s.t, b.Add(r, row.Hash(0, r.Key))) })
	table, _, err := b.Finish()
	noError(s.t, errors.Join(err, b.Sync()))
	s.t.Cleanup(table.Close)
	return table
}

// probe returns a key at or near that of a row, and how many rows are before it.
func (s *specimen) probe() (key []byte, rank int, exists bool) {
	key = bytes.Clone(s.rows[s.random.IntN(len(s.rows))].Key)
	switch at := s.random.IntN(len(key)); s.random.IntN(6) {
	case 0:
		key = append(key, byte(s.oneOf(0, 'm', 0xFF)))
	case 1:
		key = key[:s.oneOf(at+1, max(len(key)-1, 1))]
	case 2:
		key[at] += byte(s.oneOf(1, 0xFF))
	case 3:
		key[len(key)-1] += byte(s.oneOf(1, 0xFF))
	}
	rank, exists = slices.BinarySearchFunc(s.rows, key, func(r row.Row, key []byte) int { return bytes.Compare(r.Key, key) })
	return key, rank, exists
}

// want fails unless got is row i, or is nil where there is no such row.
func (s *specimen) want(what string, got *row.Row, i int) {
	if i < 0 || i >= len(s.rows) {
		if got != nil {
			s.t.Fatalf("%s gave %q, want no row", what, got.Key)
		}
		return
	}
	want := &s.rows[i]
	if got == nil || !bytes.Equal(got.Key, want.Key) || got.Kind&^row.Packed != want.Kind || got.Expiry() != want.Expiry() ||
		!bytes.Equal(valueOf(s.t, got), want.Body()) || got.Size() != want.Size() {
		s.t.Fatalf("%s gave %+v, want row %d, %+v", what, got, i, want)
	}
}

func (s *specimen) iterator(access Access) *Iterator {
	it := new(Iterator)
	it.Reset(s.Table, access)
	s.t.Cleanup(func() { noError(s.t, it.Err()) })
	return it
}
