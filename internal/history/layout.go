package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// The rows of history are catalog.Upkeep. Numbers in their keys are big-endian.
//
//	0 | 'x' | expiry u64 | a row's key    nothing: that key may lapse then
//	0 | 'y' | bucket                      its name
//	0 | 'z' | version u64                 the head of a commit
//	0 | 'z' | version u64 | number u32    a part of it: changes, or one large value
//
// A small commit is only a head, which then has its changes too.
var (
	lapses = row.Span{Start: catalog.Upkeep.Start, End: []byte{0, 'y'}}
	// Commits is the rows of all recorded commits.
	Commits = row.Span{Start: []byte{0, 'z'}, End: catalog.Upkeep.End}
)

const (
	prefixBytes  = 2
	headKeyBytes = prefixBytes + 8
)

// Pending stands for the version of an optimistic transaction, until it commits.
const Pending uint64 = math.MaxUint64

func appendHeadKey(dst []byte, version uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, Commits.Start...), version)
}

func appendPartKey(dst []byte, version uint64, part uint32) []byte {
	return binary.BigEndian.AppendUint32(appendHeadKey(dst, version), part)
}

// commitsAfter returns the rows of the commits after a version.
func commitsAfter(version uint64) row.Span {
	return row.Span{Start: appendHeadKey(nil, version+1), End: Commits.End}
}

// PendingRows is the rows that an optimistic transaction has recorded.
var PendingRows = commitsAfter(Pending - 1)

// SetVersion changes, in place, the key of a row of PendingRows to that of a version.
func SetVersion(key []byte, version uint64) {
	binary.BigEndian.PutUint64(key[prefixBytes:], version)
}

// NameKey holds a bucket's name, which the catalog has only under its parent.
func NameKey(bucket catalog.Bucket) []byte { return bucket.Append([]byte{0, 'y'}) }

// signBit makes negative times sort first.
const signBit = 1 << 63

func appendLapseKey(dst []byte, expiry int64, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, lapses.Start...), uint64(expiry)^signBit), key...)
}

func parseLapseKey(src []byte) (expiry int64, key []byte, ok bool) {
	if len(src) <= headKeyBytes {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint64(src[prefixBytes:]) ^ signBit), src[headKeyBytes:], true
}

// A head is what is known of a commit as a whole:
//
//	version - previous uv | seconds uv | nanoseconds uv | parts uv | changes, if there are no parts
type head struct {
	version, previous uint64
	time              time.Time
	parts             uint32
}

// maxHeadBytes is the most that a head takes before its changes.
const maxHeadBytes = 2*binary.MaxVarintLen64 + 2*binary.MaxVarintLen32

func (h *head) append(dst []byte) []byte {
	e := wire.Encoder(dst)
	e.Uint(h.version - h.previous)
	e.Int(h.time.Unix())
	e.Uint(uint64(h.time.Nanosecond()))
	e.Uint(uint64(h.parts))
	return e
}

func parseHead(key, value []byte) (h head, changes []byte, err error) {
	if len(key) != headKeyBytes {
		return h, nil, errMalformed(key)
	}
	d := wire.NewDecoder(value)
	version := binary.BigEndian.Uint64(key[prefixBytes:])
	gap, seconds, nanoseconds, parts := d.Uint(), d.Int(), d.Size(), d.Uint()
	changes = d.Raw(len(value) - d.Offset())
	if !d.Done() || gap == 0 || gap > version || version == Pending || parts > math.MaxUint32 || (parts == 0) == (len(changes) == 0) {
		return h, nil, errMalformed(key)
	}
	return head{version, version - gap, time.Unix(seconds, nanoseconds), uint32(parts)}, changes, nil
}

func errMalformed(key []byte) error {
	return fmt.Errorf("%w: the history is malformed or incomplete at row %x; SetHistory(0) drops it", seal.ErrCorrupt, key)
}

// A change is its kind, and then the fields that its kind has. The changes of a commit
// are to the root until one of kind enter, which is no change of its own:
//
//	enter | names of the present path that stay uv | path of the further names
//	path:   count uv | name bytes …
const enter Kind = 0

func appendEnter(dst []byte, from, to []string) []byte {
	shared := 0
	for shared < min(len(from), len(to)) && from[shared] == to[shared] {
		shared++
	}
	e := wire.Encoder(dst)
	e.Uint(uint64(enter))
	e.Uint(uint64(shared))
	encodePath(&e, to[shared:])
	return e
}

func encodePath(e *wire.Encoder, path []string) {
	e.Uint(uint64(len(path)))
	for _, name := range path {
		e.Uint(uint64(len(name)))
		*e = append(*e, name...)
	}
}

func decodePath(d *wire.Decoder, path []string) []string {
	for range d.Count(2) {
		path = append(path, string(d.Bytes()))
	}
	return path
}

func (c *Change) append(dst []byte) []byte {
	e := wire.Encoder(dst)
	e.Uint(uint64(c.Kind))
	switch c.Kind {
	case KeyPut:
		e.Bytes(c.Key)
		e.Bool(c.Expiry != row.Never)
		if c.Expiry != row.Never {
			e.Int(c.Expiry)
		}
		e.Bool(c.apart)
		if !c.apart {
			e.Bytes(c.Value)
		}
	case KeyDeleted, KeyExpired:
		e.Bytes(c.Key)
	case RangeDeleted:
		e.Bytes(c.Range.Start)
		e.Bytes(c.Range.End)
	case BucketMoved:
		encodePath(&e, c.MovedTo)
	case SequenceSet:
		e.Uint(c.Sequence)
	}
	return e
}

// decodeChange reads the change that starts src, and the path that it is to, given the
// one before. It returns the rest of src. Both results have memory of their own.
func decodeChange(src []byte, before []string) (c Change, path []string, rest []byte, ok bool) {
	d, path := wire.NewDecoder(src), before
	kind := d.Uint()
	if kind == uint64(enter) {
		shared := d.Uint()
		if shared > uint64(len(before)) {
			return c, nil, nil, false
		}
		path = decodePath(&d, before[:shared:shared])
		kind = d.Uint()
	}
	c = Change{Kind: Kind(min(kind, math.MaxUint8)), Expiry: row.Never}
	c.decodeFields(&d)
	rest = d.Raw(len(src) - d.Offset())
	isOfChild := c.Kind == BucketCreated || c.Kind == BucketDeleted || c.Kind == BucketMoved
	return c, path, rest, d.Done() && (len(path) > 0 || !isOfChild)
}

func (c *Change) decodeFields(d *wire.Decoder) {
	switch c.Kind {
	case KeyPut:
		c.Key = bytes.Clone(d.Bytes())
		if d.Bool() {
			c.Expiry = d.Int()
		}
		c.apart = d.Bool()
		if !c.apart {
			c.Value = bytes.Clone(d.Bytes())
		}
	case KeyDeleted, KeyExpired:
		c.Key = bytes.Clone(d.Bytes())
	case RangeDeleted:
		c.Range = row.Span{Start: append([]byte(nil), d.Bytes()...), End: append([]byte(nil), d.Bytes()...)}
	case BucketMoved:
		c.MovedTo = decodePath(d, nil)
		if len(c.MovedTo) == 0 {
			d.Fail()
		}
	case SequenceSet:
		c.Sequence = d.Uint()
	case BucketCreated, BucketDeleted:
	default:
		d.Fail()
	}
}
