// Package table is the sorted, immutable files that hold the store's rows.
// They are searched in place: nothing of a plain, mapped table is decoded onto
// the heap.
//
//	data blocks | index nodes | index root | value refs     blocks, of any size
//	zeros, up to a multiple of 4 KiB
//	block directory | hash index                            pages, of 4 KiB
//	footer
//
// Blocks and pages are the table's units. Each is sealed by itself, and is
// verified when it is touched, unless it lately was. Blocks may be compressed, and are
// found by number through the directory.
package table

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/wire"
)

// Meta is what the manifest records of a table: all that choosing a merge
// needs, so that Open touches no table.
type Meta struct {
	Ref            files.Ref
	FileBytes      int64
	RowBytes       int64 // before compression
	TombstoneBytes int64
	ValueBytes     int64 // that its rows point at
	Expiries       Expiries
}

// MetaBytes is the least that an encoded Meta takes.
const MetaBytes = files.RefBytes + 5

// Encode appends m.
func (m *Meta) Encode(e *wire.Encoder) {
	m.Ref.Encode(e)
	e.Int(m.FileBytes)
	e.Int(m.RowBytes)
	e.Int(m.TombstoneBytes)
	e.Int(m.ValueBytes)
	m.Expiries.encode(e)
}

// Table is a finished table. It opens its file at the first read, and is safe
// for concurrent use.
type Table struct {
	Meta

	dir    *files.Dir
	opened atomic.Pointer[reader]
	mu     sync.Mutex // held to open the file
	// A private table is one that a transaction spilled. It is never mapped,
	// so its bytes outlive it and it can be merged away at any time.
	private bool
}

// Decode makes t the table whose Meta comes next in d.
func (t *Table) Decode(dir *files.Dir, d *wire.Decoder) {
	t.dir = dir
	t.Ref.Decode(d)
	t.FileBytes, t.RowBytes, t.TombstoneBytes, t.ValueBytes = d.Size(), d.Size(), d.Size(), d.Size()
	t.Expiries = decodeExpiries(d)
}

// Name returns the name of the table's file.
func (t *Table) Name() string { return t.Ref.Name(files.Table) }

// ByNumber orders tables by when they were made.
func ByNumber(a, b *Table) int { return cmp.Compare(a.Ref.Number, b.Ref.Number) }

// Publish lets a private table be mapped from now on. Nothing may be reading it.
func (t *Table) Publish() {
	t.Close()
	t.private = false
}

// Close releases the table's mapping and descriptor. Nothing may be reading it.
func (t *Table) Close() {
	if r := t.opened.Swap(nil); r != nil {
		r.Close()
	}
}

func (t *Table) reader() (*reader, error) {
	if r := t.opened.Load(); r != nil {
		return r, nil
	}
	return t.open()
}

func (t *Table) open() (*reader, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.opened.Load(); r != nil {
		return r, nil
	}
	r := &reader{Reader: t.dir.NewReader(t.Ref, files.Table)}
	// Mapping comes after the footer, which says how many units there are.
	err := r.readFooter(t.FileBytes)
	if err == nil && !t.private {
		r.Close()
		err = r.Map(t.FileBytes, r.blocks+r.directoryPages+r.hashPages)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	t.opened.Store(r)
	return r, nil
}
