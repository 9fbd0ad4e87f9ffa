package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// A padded stream has a size that was chosen before it was written. Its version has the
// padded bit, its payloads start with that size as a u64, and zeros follow its last frame.
// A reader passes over a digest after those, which is where etcd puts one.
const (
	padded      = 1 << 16
	lengthBytes = 8
	digestBytes = 32

	// SectorBytes divides what PaddedBytes returns.
	SectorBytes = 512
)

// What a narrow stream spends on a record, beside its name, value, expiry or number.
const (
	KeyBytes      = 1 + 2 + 4
	ChildBytes    = 1 + 2 + 1
	SequenceBytes = 1
	// WideningBytes is what a wide one spends more on a key.
	WideningBytes = 4
)

// PaddedBytes returns the size of a padded stream with room for so many bytes of records.
func PaddedBytes(recordBytes int64) int64 {
	payload := lengthBytes + recordBytes
	frames := (payload+maxPayloadBytes-1)/maxPayloadBytes + 1
	size := int64(headerBytes) + payload + frames*(sizeBytes+checksumBytes)
	return (size + SectorBytes - 1) / SectorBytes * SectorBytes
}

var errOverflow = errors.New("it is longer than the size that was given for it")

// NewPaddedEncoder is NewEncoder for a stream of exactly size bytes. If the records need
// more, it fails before it has written that many.
func NewPaddedEncoder(to io.Writer, version Version, size int64) *Encoder {
	e := &Encoder{version: version}
	e.frames.start(to, version|padded)
	e.frames.size = size
	e.frames.write(binary.LittleEndian.AppendUint64(nil, uint64(size)))
	return e
}

// pad follows the last frame.
func (w *frameWriter) pad() {
	zeros := w.frame[:maxPayloadBytes]
	clear(zeros)
	for w.written < w.size && w.err == nil {
		w.send(zeros[:min(w.size-w.written, maxPayloadBytes)])
	}
}

func (r *frameReader) readSize() error {
	var field []byte
	err := r.take(lengthBytes, func(piece []byte) error {
		field = append(field, piece...)
		return nil
	})
	if err != nil {
		return err
	}
	r.size = int64(binary.LittleEndian.Uint64(field))
	if r.size <= 0 {
		return r.corruptf("has a malformed size")
	}
	return nil
}

// checkPadding reads all that may follow the last frame of a padded stream.
func (r *frameReader) checkPadding() error {
	r.offset = r.next
	if r.next > r.size {
		return r.corruptf("is longer than it says")
	}
	for ; r.next < r.size; r.offset = r.next {
		zeros := r.frame[:min(r.size-r.next, maxPayloadBytes)]
		if err := r.fill(zeros); err != nil {
			return err
		}
		if bytes.Count(zeros, []byte{0}) != len(zeros) {
			return r.corruptf("has padding that is not zero")
		}
	}
	if ended, err := r.atEnd(); ended || err != nil {
		return err
	}
	return r.fill(r.frame[:digestBytes-1])
}
