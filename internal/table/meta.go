package table

import (
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/wire"
)

// Meta is what the manifest records of a table: all that choosing a merge or
// counting keys needs, so that neither they nor Open touch the file.
type Meta struct {
	Ref       files.Ref
	FileBytes int64
	// RowBytes is what its rows would take in the log.
	RowBytes       int64
	TombstoneBytes int64
	ValueBytes     int64 // that its rows point at
	Expiries       Expiries

	// Old marks a table of version 1, for which the rest is not known.
	Old bool
	// Compression is the setting that it was written with.
	Compression compress.Method
	Totals      Totals
	// FirstExpiry is when the first of its rows lapses, if any does.
	FirstExpiry int64
	// DictionaryBytes is the size of each sealed copy of its dictionary, or 0.
	DictionaryBytes int64
	Dictionary      dictionary.ID
}

// MetaBytes is the least that an encoded Meta takes.
const MetaBytes = files.RefBytes + 5

// HasLapsed reports whether any row may have lapsed at time now.
func (m *Meta) HasLapsed(now int64) bool {
	return len(m.Expiries) > 0 && (m.Old || m.FirstExpiry <= now)
}

// Encode appends m. That of an old table is just as version 1 had it. Any other
// starts with a zero, which no file's number is.
func (m *Meta) Encode(e *wire.Encoder) {
	if !m.Old {
		e.Uint(0)
		e.Uint(version)
	}
	m.Ref.Encode(e)
	e.Int(m.FileBytes)
	e.Int(m.RowBytes)
	e.Int(m.TombstoneBytes)
	e.Int(m.ValueBytes)
	m.Expiries.encode(e)
	if m.Old {
		return
	}
	e.Uint(uint64(m.Compression))
	e.Int(m.Totals.Keys)
	e.Int(m.Totals.Tombstones)
	e.Int(m.Totals.Bytes)
	if len(m.Expiries) > 0 {
		e.Int(m.FirstExpiry)
	}
	e.Int(m.DictionaryBytes)
	if m.DictionaryBytes > 0 {
		e.Raw(m.Dictionary[:])
	}
}

func (m *Meta) decode(d *wire.Decoder) {
	ahead := *d
	*m = Meta{Old: ahead.Uint() != 0, FirstExpiry: row.Never}
	if !m.Old && (d.Uint() != 0 || d.Uint() != version) {
		d.Fail()
	}
	m.Ref.Decode(d)
	m.FileBytes, m.RowBytes, m.TombstoneBytes, m.ValueBytes = d.Size(), d.Size(), d.Size(), d.Size()
	m.Expiries = decodeExpiries(d)
	if m.Old {
		return
	}
	m.Compression = compress.DecodeMethod(d)
	m.Totals = Totals{Keys: d.Size(), Tombstones: d.Size(), Bytes: d.Size()}
	if len(m.Expiries) > 0 {
		m.FirstExpiry = d.Int()
	}
	m.DictionaryBytes = d.Size()
	if m.DictionaryBytes > 0 {
		copy(m.Dictionary[:], d.Raw(len(m.Dictionary)))
	}
}
