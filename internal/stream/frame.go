package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// Frames carry the records, and know nothing of where one ends:
//
//	header: magic, 8 bytes | version u32 | XXH3 of these, u64
//	frame:  size u32 | payload, up to 64 KiB | XXH3 of these, u64
//	end:    a frame of size 0
//
// Each frame's checksum is seeded with the one before it, the first with the
// header's. So a frame that is missing, repeated or out of place fails like
// one that is damaged.
const (
	magic = "\x89DREYDMP"

	sizeBytes       = 4
	checksumBytes   = 8
	headerBytes     = len(magic) + 4 + checksumBytes
	maxPayloadBytes = 64 << 10
)

// frameWriter cuts bytes into frames. Its first failure sticks.
type frameWriter struct {
	to      io.Writer
	frame   []byte // room for the size, then the payload so far
	chain   uint64
	written int64
	size    int64 // of a padded stream, or else 0
	err     error
}

func (w *frameWriter) start(to io.Writer, version Version) {
	header := binary.LittleEndian.AppendUint32([]byte(magic), uint32(version))
	*w = frameWriter{to: to, frame: make([]byte, sizeBytes, sizeBytes+maxPayloadBytes+checksumBytes), chain: xxh3.Hash(header)}
	w.send(binary.LittleEndian.AppendUint64(header, w.chain))
}

func (w *frameWriter) send(b []byte) {
	if w.err == nil && w.size != 0 && w.written+int64(len(b)) > w.size {
		w.err = errOverflow
	}
	if w.err != nil {
		return
	}
	n, err := w.to.Write(b)
	w.written, w.err = w.written+int64(n), err
	if err == nil && n < len(b) {
		w.err = io.ErrShortWrite
	}
}

func (w *frameWriter) write(b []byte) {
	for len(b) > 0 && w.err == nil {
		room := sizeBytes + maxPayloadBytes - len(w.frame)
		taken := min(room, len(b))
		w.frame, b = append(w.frame, b[:taken]...), b[taken:]
		if taken == room {
			w.flush()
		}
	}
}

func (w *frameWriter) flush() {
	binary.LittleEndian.PutUint32(w.frame, uint32(len(w.frame)-sizeBytes))
	w.chain = xxh3.HashSeed(w.frame, w.chain)
	w.send(binary.LittleEndian.AppendUint64(w.frame, w.chain))
	w.frame = w.frame[:sizeBytes]
}

func (w *frameWriter) end() {
	if len(w.frame) > sizeBytes {
		w.flush()
	}
	w.flush()
	if w.size != 0 {
		w.pad()
	}
}

// frameReader gives out the payloads, each only once it is verified.
type frameReader struct {
	version Version
	from    io.Reader
	frame   []byte
	rest    []byte // of the payload
	chain   uint64
	offset  int64 // of the frame
	next    int64 // the offset of the one after
	size    int64 // of a padded stream, or else 0
}

func (r *frameReader) start(from io.Reader) error {
	*r = frameReader{from: from, frame: make([]byte, sizeBytes+maxPayloadBytes+checksumBytes)}
	header := r.frame[:headerBytes]
	if err := r.fill(header); err != nil {
		return err
	}
	fields := header[:headerBytes-checksumBytes]
	// Every later version keeps this header, so damage is not taken for one.
	r.chain = xxh3.Hash(fields)
	switch {
	case !bytes.HasPrefix(header, []byte(magic)):
		return r.corruptf("does not start as a dump of a store does")
	case r.chain != binary.LittleEndian.Uint64(header[len(fields):]):
		return r.corruptf("fails a checksum")
	}
	stored := Version(binary.LittleEndian.Uint32(header[len(magic):]))
	r.version = stored &^ padded
	if r.version != Narrow && r.version != Wide {
		return fmt.Errorf("%w: the stream has version %d and this program reads up to version %d; use a newer Drey", wire.ErrVersion, r.version, Wide)
	}
	if stored&padded != 0 {
		return r.readSize()
	}
	return nil
}

func (r *frameReader) corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: the stream %s, near byte %d; use another copy of it", seal.ErrCorrupt, fmt.Sprintf(format, args...), r.offset)
}

func (r *frameReader) fill(b []byte) error {
	n, err := io.ReadFull(r.from, b)
	r.next += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		r.offset = r.next
		return r.corruptf("is cut short")
	} else if err != nil {
		return fmt.Errorf("drey: reading the stream: %w", err)
	}
	return nil
}

// more makes sure that rest is not empty, or reports false at the end.
func (r *frameReader) more() (bool, error) {
	if len(r.rest) > 0 {
		return true, nil
	}
	r.offset = r.next
	if err := r.fill(r.frame[:sizeBytes]); err != nil {
		return false, err
	}
	size := binary.LittleEndian.Uint32(r.frame)
	if size > maxPayloadBytes {
		return false, r.corruptf("has a frame of %d bytes", size)
	}
	end := sizeBytes + int(size)
	if err := r.fill(r.frame[sizeBytes : end+checksumBytes]); err != nil {
		return false, err
	}
	r.chain = xxh3.HashSeed(r.frame[:end], r.chain)
	if r.chain != binary.LittleEndian.Uint64(r.frame[end:]) {
		return false, r.corruptf("fails a checksum")
	}
	r.rest = r.frame[sizeBytes:end]
	return size > 0, nil
}

// take hands the next size bytes to use, in pieces.
func (r *frameReader) take(size int64, use func(piece []byte) error) error {
	for size > 0 {
		if more, err := r.more(); err != nil {
			return err
		} else if !more {
			return r.corruptf("ends inside a record")
		}
		piece := r.rest[:min(size, int64(len(r.rest)))]
		r.rest, size = r.rest[len(piece):], size-int64(len(piece))
		if err := use(piece); err != nil {
			return err
		}
	}
	return nil
}

// checkEnd verifies that nothing follows the last frame, but what a padded stream has there.
func (r *frameReader) checkEnd() error {
	if r.size != 0 {
		if err := r.checkPadding(); err != nil {
			return err
		}
	}
	r.offset = r.next
	if ended, err := r.atEnd(); ended || err != nil {
		return err
	}
	return r.corruptf("goes on past its end")
}

// atEnd takes one byte, unless it reports true.
func (r *frameReader) atEnd() (bool, error) {
	switch _, err := io.ReadFull(r.from, r.frame[:1]); {
	case errors.Is(err, io.EOF):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("drey: reading the stream: %w", err)
	}
	r.next++
	return false, nil
}
