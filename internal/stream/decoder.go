package stream

import (
	"encoding/binary"
	"io"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
)

// lastExpiry is the latest expiry that a store holds.
const lastExpiry = 1 << 62

// Decoder reads a stream, and accepts only what a walk over a store could have
// written. It holds one frame, and one name for each bucket that it is inside.
// After a failure it must not be used.
type Decoder struct {
	frames frameReader
	field  []byte
	unread int64 // of the last Key's value
	// open has the last record of the root bucket, and of each that was entered.
	open []position
}

type position struct {
	kind Kind // End before the first record
	name []byte
}

// NewDecoder reads the header of a stream.
func NewDecoder(from io.Reader) (*Decoder, error) {
	d := &Decoder{open: make([]position, 1)}
	return d, d.frames.start(from)
}

// Next returns the next record, valid until the next call of Next. Only End
// says that the stream is whole.
func (d *Decoder) Next() (Record, error) {
	if err := d.Value(func([]byte) error { return nil }); err != nil {
		return Record{}, err
	}
	switch more, err := d.frames.more(); {
	case err != nil:
		return Record{}, err
	case !more && len(d.open) > 1:
		return Record{}, d.frames.corruptf("ends inside a bucket")
	case !more:
		return Record{Kind: End}, d.frames.checkEnd()
	}
	r, err := d.parse()
	if err == nil && !d.follow(r) {
		err = d.frames.corruptf("has a record out of order")
	}
	d.unread = r.ValueBytes
	return r, err
}

// Value hands the last Key's value to use in pieces, each valid during its call.
func (d *Decoder) Value(use func(piece []byte) error) error {
	size := d.unread
	d.unread = 0
	return d.frames.take(size, use)
}

func (d *Decoder) parse() (r Record, err error) {
	number := func(size int) uint64 {
		var all [8]byte
		if err == nil {
			err = d.read(size)
			copy(all[:], d.field)
		}
		return binary.LittleEndian.Uint64(all[:])
	}
	sizeWidth, maxValueBytes := 4, uint64(blob.MaxValueBytes)
	if d.frames.version == Wide {
		sizeWidth, maxValueBytes = 8, blob.MaxStreamedBytes
	}
	var nameBytes, valueBytes uint64
	var valid bool
	r.Kind = Kind(number(1))
	switch r.Kind {
	case Sequence:
		r.Sequence = number(8)
		valid = r.Sequence != 0
	case Key:
		nameBytes, valueBytes, r.Expiry = number(2), number(sizeWidth), row.Never
		valid = nameBytes > 0
	case expiringKey:
		r.Kind, nameBytes, valueBytes, r.Expiry = Key, number(2), number(sizeWidth), int64(number(8))
		valid = nameBytes > 0 && r.Expiry <= lastExpiry
	case Enter:
		nameBytes = number(2)
		valid = nameBytes > 0
	case Leave:
		valid = true
	}
	if err == nil && (!valid || valueBytes > maxValueBytes) {
		err = d.frames.corruptf("has a malformed record")
	}
	if err != nil {
		return Record{}, err
	}
	err = d.read(int(nameBytes))
	r.Name, r.ValueBytes = d.field, int64(valueBytes)
	return r, err
}

func (d *Decoder) read(size int) error {
	d.field = d.field[:0]
	return d.frames.take(int64(size), func(piece []byte) error {
		d.field = append(d.field, piece...)
		return nil
	})
}

// follow moves on to r, and reports whether it may come next.
func (d *Decoder) follow(r Record) (ok bool) {
	last := &d.open[len(d.open)-1]
	switch r.Kind {
	case Leave:
		d.open = d.open[:len(d.open)-1]
		return len(d.open) > 0
	case Sequence:
		ok = last.kind == End
	case last.kind:
		ok = row.Less(last.name, r.Name)
	default:
		ok = last.kind != Enter
	}
	last.kind, last.name = r.Kind, append(last.name[:0], r.Name...)
	if r.Kind == Enter {
		d.open = append(d.open, position{})
	}
	return ok
}
