// Package stream is a store's contents as one run of bytes, which says nothing
// of files or of buckets' numbers. Equal contents give equal streams.
//
// It is records, in checksummed frames. They describe the root bucket, and
// within it each child, depth first:
//
//	bucket:   sequence, unless that is 0 | keys, in order | children, in order
//	sequence: 's' | number u64
//	key:      'k' | key size u16 | value size | key | value
//	          'x' | key size u16 | value size | expiry i64 | key | value
//	child:    '(' | name size u16 | name | bucket | ')'
//
// Integers are little-endian, and an expiry is in Unix milliseconds. The version says
// how wide the size of a value is.
package stream

import (
	"encoding/binary"
	"io"

	"github.com/dreydb/drey/internal/row"
)

// Version is a version of the format.
type Version uint32

// The versions, which differ in nothing else.
const (
	// Narrow gives the size of a value as a u32, of at most blob.MaxValueBytes.
	Narrow Version = 1
	// Wide gives it as a u64.
	Wide Version = 2
)

// Kind is a kind of record, spelled as its first byte.
type Kind byte

// The kinds of record. End has no byte: the frames say where it is.
const (
	End      Kind = 0
	Sequence Kind = 's'
	Key      Kind = 'k'
	Enter    Kind = '('
	Leave    Kind = ')'

	expiringKey Kind = 'x' // is a Key to callers
)

// Record is one step of the walk. A Key's value follows it.
type Record struct {
	Kind       Kind
	Name       []byte // the key, or the name of the bucket to Enter
	ValueBytes int64
	Expiry     int64 // of a Key, or row.Never
	Sequence   uint64
}

// Encoder writes a stream. Its first failure sticks.
type Encoder struct {
	version Version
	frames  frameWriter
	head    []byte
}

// NewEncoder starts a stream, of a version that can hold all its values.
func NewEncoder(to io.Writer, version Version) *Encoder {
	e := &Encoder{version: version}
	e.frames.start(to, version)
	return e
}

// Add writes a record. After a Key, Value must be given exactly its ValueBytes.
func (e *Encoder) Add(r Record) error {
	head := append(e.head[:0], byte(r.Kind))
	switch r.Kind {
	case Sequence:
		head = binary.LittleEndian.AppendUint64(head, r.Sequence)
	case Enter:
		head = binary.LittleEndian.AppendUint16(head, uint16(len(r.Name)))
	case Key:
		head = binary.LittleEndian.AppendUint16(head, uint16(len(r.Name)))
		if e.version == Wide {
			head = binary.LittleEndian.AppendUint64(head, uint64(r.ValueBytes))
		} else {
			head = binary.LittleEndian.AppendUint32(head, uint32(r.ValueBytes))
		}
		if r.Expiry != row.Never {
			head[0] = byte(expiringKey)
			head = binary.LittleEndian.AppendUint64(head, uint64(r.Expiry))
		}
	}
	e.head = append(head, r.Name...)
	return e.Value(e.head)
}

// Value writes a piece of the last Key's value.
func (e *Encoder) Value(piece []byte) error {
	e.frames.write(piece)
	return e.frames.err
}

// Finish ends the stream. Without that no Decoder accepts it.
func (e *Encoder) Finish() error {
	e.frames.end()
	return e.frames.err
}

// Written returns how many bytes the writer has taken, and its failure, if any.
func (e *Encoder) Written() (int64, error) { return e.frames.written, e.frames.err }
