package tuple

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

// ErrInvalid means that a key does not begin with a part of the type that was asked for.
var ErrInvalid = errors.New("tuple: invalid key")

// Cut returns the first part of key, which may be in either order, and the rest of
// key. The part is a copy. It gives [ErrInvalid] if the part is malformed, is of
// another kind, or does not fit in a T.
func Cut[T Part](key []byte) (part T, rest []byte, err error) {
	r := newReader(key)
	if !r.into(reflect.ValueOf(&part).Elem()) || r.failed {
		var zero T
		return zero, nil, fmt.Errorf("%w: %.64q does not begin with a part of type %T", ErrInvalid, key, zero)
	}
	return part, r.rest, nil
}

// Format returns a key as text for people, such as ("ada", desc 3). What is not a
// part is shown in hexadecimal.
func Format(key []byte) string {
	var parts []string
	for len(key) > 0 {
		r := newReader(key)
		text := r.text()
		if r.failed {
			parts = append(parts, fmt.Sprintf("%#x", key))
			break
		}
		if r.invert != 0 {
			text = "desc " + text
		}
		parts, key = append(parts, text), r.rest
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// A reader decodes one part. It accepts only the bytes that Append would write.
type reader struct {
	rest []byte
	// tag is the part's, as it is in ascending order.
	tag byte
	// invert has every bit set if the part is descending.
	invert byte
	failed bool
}

func newReader(key []byte) reader {
	r := reader{rest: key}
	if len(key) > 0 && key[0] >= descending {
		r.invert = 0xff
	}
	r.tag = r.byte()
	return r
}

// into sets v to the part, and reports whether that is of v's kind and fits.
func (r *reader) into(v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(r.bytes()))
	case v.Kind() == reflect.Slice:
		v.SetBytes(r.bytes())
	case v.Kind() == reflect.Bool:
		v.SetBool(r.tag == tagTrue)
		return r.tag == tagTrue || r.tag == tagFalse
	case v.CanInt():
		n := r.int(r.tag)
		v.SetInt(n)
		return v.Int() == n
	case v.CanUint():
		n := r.uint(r.tag)
		v.SetUint(n)
		return v.Uint() == n
	case v.CanFloat():
		f := r.float()
		v.SetFloat(f)
		return v.Float() == f || math.IsNaN(f)
	default:
		v.Set(reflect.ValueOf(r.time()))
	}
	return true
}

func (r *reader) text() string {
	switch {
	case r.tag == tagString:
		return fmt.Sprintf("%q", r.bytes())
	case r.tag == tagTime:
		return r.time().Format(time.RFC3339Nano)
	case r.tag == tagFloat:
		return fmt.Sprint(r.float())
	case r.tag == tagTrue || r.tag == tagFalse:
		return fmt.Sprint(r.tag == tagTrue)
	case r.tag < tagZero:
		return fmt.Sprint(r.int(r.tag))
	}
	return fmt.Sprint(r.uint(r.tag))
}

// require fails the reader unless ok, and reports whether it is still sound.
func (r *reader) require(ok bool) bool {
	r.failed = r.failed || !ok
	return !r.failed
}

func (r *reader) byte() byte {
	if !r.require(len(r.rest) > 0) {
		return 0
	}
	b := r.rest[0] ^ r.invert
	r.rest = r.rest[1:]
	return b
}

// shiftIn shifts the next size bytes into n, from the right.
func (r *reader) shiftIn(n uint64, size byte) uint64 {
	for range size {
		n = n<<8 | uint64(r.byte())
	}
	return n
}

func (r *reader) uint(tag byte) uint64 {
	size := tag - tagZero
	n := r.shiftIn(0, size)
	r.require(byteLength(n) == size)
	return n
}

func (r *reader) int(tag byte) int64 {
	if tag >= tagZero {
		n := r.uint(tag)
		r.require(n < signBit)
		return int64(n)
	}
	size := tagMinusOne - tag
	n := r.shiftIn(math.MaxUint64, size)
	r.require(byteLength(^n) == size && n >= signBit)
	return int64(n)
}

func (r *reader) float() float64 {
	ordered := r.shiftIn(0, 8)
	f := math.Float64frombits(ordered &^ signBit)
	if ordered < signBit {
		f = math.Float64frombits(^ordered)
	}
	r.require(r.tag == tagFloat && orderedBits(f) == ordered)
	return f
}

func (r *reader) time() time.Time {
	seconds := r.int(r.byte())
	nanoseconds := r.shiftIn(0, 4)
	r.require(r.tag == tagTime && nanoseconds < uint64(time.Second))
	return time.Unix(seconds, int64(nanoseconds)).UTC()
}

func (r *reader) bytes() []byte {
	s := []byte{}
	for r.require(r.tag == tagString) {
		b := r.byte()
		if b == 0 {
			marker := r.byte()
			if marker == endOfString {
				break
			}
			r.require(marker == escapedZero)
		}
		s = append(s, b)
	}
	return s
}
