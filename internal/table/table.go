// Package table is the sorted, immutable files that hold the store's rows.
// They are searched in place: a Get of a plain, mapped table puts nothing on the heap.
//
//	spare dictionary                                            if the table is packed
//	data blocks | index nodes | index root | value refs | dictionary      blocks
//	block directory | hash index                                          pages
//	footer
//
// Blocks and pages are the table's units. Each is sealed by itself, and is verified
// when it is touched, unless it lately was. Blocks are found by number through the
// directory. Without its dictionary no packed row could be read, so there are two.
//
// Only this package knows how rows are stored. Meta says which version a table has,
// and all that is particular to an earlier one is in a file named for it. A new
// version also raises manifest.FormatVersion, which keeps older programs out.
package table

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/wire"
)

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
	// fresh is set if this process has written it, until it is warmed.
	fresh atomic.Bool
}

// Decode makes t the table whose Meta comes next in d.
func (t *Table) Decode(dir *files.Dir, d *wire.Decoder) {
	t.dir = dir
	t.decode(d)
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
		r.close()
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
	r := t.newReader()
	// Mapping comes after the footer, which says how many units there are.
	err := r.readFooter()
	if err == nil && !t.private {
		r.Close()
		units := r.units()
		if r.Encrypts() {
			units = 0 // none is read in place
		}
		err = r.Map(t.FileBytes, units)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	r.wide = r.Mapped != nil && !r.Encrypts() && r.dictionary == nil && t.FileBytes >= wideRowBytes*int64(r.rows)
	t.opened.Store(r)
	return r, nil
}
