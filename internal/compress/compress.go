// Package compress packs a unit of a file, compressed if that pays:
//
//	bytes | method u8
package compress

import (
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Method is how a unit's bytes are stored.
type Method uint8

// The methods, as they are numbered on disk.
const (
	None Method = iota
	S2
	Zstd
)

// maxUnitBytes bounds what a unit may claim to unpack to. Larger units are
// stored plain.
const maxUnitBytes = 1 << 20

// Packer packs units with one method. It is safe for concurrent use, and the
// zero value compresses nothing.
type Packer struct {
	method Method
	level  zstd.EncoderLevel

	mu sync.Mutex
	// The encoder's tables are large, so there is one, and an idle store lets
	// the garbage collector have it: the pool keeps it alive only while in use.
	encoder   weak.Pointer[zstd.Encoder]
	keepAlive sync.Pool
}

// NewPacker returns a packer whose tables take about memoryBytes at most.
func NewPacker(method Method, memoryBytes int64) *Packer {
	p := &Packer{method: method, level: zstd.SpeedFastest}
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

// Compresses reports whether the packer tries to shrink units.
func (p *Packer) Compresses() bool { return p.method != None }

// Append appends the packed form of raw to dst.
func (p *Packer) Append(dst, raw []byte) []byte {
	if start := len(dst); p.method != None && len(raw) <= maxUnitBytes {
		dst = p.compress(dst, raw)
		// A small gain does not pay for unpacking at every read.
		if len(dst)-start < len(raw)-len(raw)/16 {
			return append(dst, byte(p.method))
		}
		dst = dst[:start]
	}
	return append(append(dst, raw...), byte(None))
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
func Unpack(packed []byte) (raw []byte, method Method, ok bool) {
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
		raw, err := s2.Decode(nil, body)
		return raw, method, err == nil
	case Zstd:
		raw, err := zstdDecoder().DecodeAll(body, nil)
		return raw, method, err == nil
	}
	return nil, method, false
}
