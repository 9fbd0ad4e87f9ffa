// Package compress is a store's setting for compression. It packs a piece of a large
// value, or a block of a table of version 1, compressed if that pays:
//
//	bytes | method u8
//
// Rows are packed one at a time, by package dictionary.
package compress

import (
	"slices"
	"sync"
	"weak"

	klauspost "github.com/klauspost/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/wire"
)

// Method is how a unit's bytes are stored. A setting is named by the method that it
// gives large values.
type Method uint8

// The methods, as they are numbered on disk.
const (
	None Method = iota
	S2
	Zstd
	// Unknown is the setting of a store or a value file of version 1, which records none.
	Unknown
)

// AsBefore is a setting for the project's own commands: whichever the store was last
// written with. They ask for it with AsBeforeOption as Options.Compression.
const (
	AsBefore       Method = 0xFF
	AsBeforeOption        = -1 << 30
)

// DecodeMethod reads a method that was written as a number.
func DecodeMethod(d *wire.Decoder) Method {
	method := d.Uint()
	if method > uint64(Unknown) {
		d.Fail()
	}
	return Method(method)
}

// MethodOf returns the method of a packed unit, or None if it has no known one.
func MethodOf(packed []byte) Method {
	if len(packed) == 0 || Method(packed[len(packed)-1]) > Zstd {
		return None
	}
	return Method(packed[len(packed)-1])
}

// maxUnitBytes bounds what a unit may claim to unpack to. Larger units are
// stored plain.
const maxUnitBytes = 1 << 20

// Packer packs units with one method. It is safe for concurrent use, and the
// zero value compresses nothing.
type Packer struct {
	// Learner is nil unless the packer compresses.
	Learner *dictionary.Learner

	method      Method
	memoryBytes int64
	level       zstd.EncoderLevel

	mu sync.Mutex
	// The encoder's tables are large, so there is one, and an idle store lets
	// the garbage collector have it: the pool keeps it alive only while in use.
	encoder   weak.Pointer[zstd.Encoder]
	keepAlive sync.Pool
}

// NewPacker returns a packer whose tables take about memoryBytes at most.
func NewPacker(method Method, memoryBytes int64) *Packer {
	p := &Packer{method: method, memoryBytes: memoryBytes, level: zstd.SpeedFastest}
	if method != None {
		p.Learner = dictionary.NewLearner(method == Zstd, memoryBytes)
	}
	switch {
	case memoryBytes >= 36<<20:
		p.level = zstd.SpeedBestCompression
	case memoryBytes >= 5<<20:
		p.level = zstd.SpeedBetterCompression
	case memoryBytes >= 2<<20:
		p.level = zstd.SpeedDefault
	}
	return p
}

// Resolve returns the packer to use for a store that was last written with a setting.
// That is p, unless its own is AsBefore, with which it may not be used.
func (p *Packer) Resolve(before Method) *Packer {
	switch {
	case p.method != AsBefore:
		return p
	case before == Unknown:
		before = None
	}
	return NewPacker(before, p.memoryBytes)
}

// Method returns the setting.
func (p *Packer) Method() Method { return p.method }

// Compresses reports whether the packer tries to shrink units.
func (p *Packer) Compresses() bool { return p.method != None }

// Append appends the packed form of raw to dst.
func (p *Packer) Append(dst, raw []byte) []byte {
	if start := len(dst); p.worthTrying(raw) {
		dst = p.compress(dst, raw)
		// A small gain does not pay for unpacking at every read.
		if len(dst)-start < len(raw)-len(raw)/16 {
			return append(dst, byte(p.method))
		}
		dst = dst[:start]
	}
	return append(append(dst, raw...), byte(None))
}

// worthTrying spares noise the cost of Zstandard. S2 passes over noise by itself.
func (p *Packer) worthTrying(raw []byte) bool {
	const noise = 0.97
	return p.method != None && len(raw) <= maxUnitBytes && (p.method == S2 || Guess(raw) < noise)
}

// Guess quickly says what share of raw would be left after compression: by its
// repeats or by how uneven its bytes are, whichever gains more.
func Guess(raw []byte) float64 {
	size := min(Estimate(raw), klauspost.ShannonEntropyBits(raw)/8)
	return float64(size) / float64(max(len(raw), 1))
}

func (p *Packer) compress(dst, raw []byte) []byte {
	if p.method == S2 {
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(raw)))
		return dst[:len(dst)+len(s2.Encode(dst[len(dst):cap(dst)], raw))]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keepAlive.Get()
	encoder := p.encoder.Value()
	if encoder == nil {
		// The options are constants, so this cannot fail.
		encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(p.level), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(64<<10), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true))
		p.encoder = weak.Make(encoder)
	}
	defer p.keepAlive.Put(encoder)
	return encoder.EncodeAll(raw, dst)
}

// Estimate quickly guesses how small raw can be made.
func Estimate(raw []byte) int {
	if size := s2.EstimateBlockSize(raw); size >= 0 {
		return size
	}
	return len(raw)
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxUnitBytes))
	return decoder
})

// Unpack returns a unit's bytes: part of packed itself if the method is None,
// and new memory otherwise.
func Unpack(packed []byte) (raw []byte, method Method, ok bool) { return UnpackInto(nil, packed) }

// UnpackInto is Unpack, but uses buf in place of new memory if it has the capacity.
func UnpackInto(buf, packed []byte) (raw []byte, method Method, ok bool) {
	last := len(packed) - 1
	if last < 0 {
		return nil, None, false
	}
	body, method := packed[:last:last], Method(packed[last])
	switch method {
	case None:
		return body, method, true
	case S2:
		if size, err := s2.DecodedLen(body); err != nil || size > maxUnitBytes {
			return nil, method, false
		}
		raw, err := s2.Decode(buf, body)
		return raw, method, err == nil
	case Zstd:
		raw, err := zstdDecoder().DecodeAll(body, buf[:0])
		return raw, method, err == nil
	}
	return nil, method, false
}
