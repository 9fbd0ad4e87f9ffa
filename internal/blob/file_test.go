package blob

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// newWriter returns a writer to a new file in memory.
func newWriter(t *testing.T, method compress.Method, key []byte) *Writer {
	disk := vfs.NewMemory()
	made := disk.MakeDir("/values")
	dir, err := files.OpenDir(disk, "/values", files.Limits{Descriptors: 1})
	if err := errors.Join(made, err); err != nil {
		t.Fatal(err)
	}
	dir.Key, dir.Packer = key, compress.NewPacker(method, 0)
	w, err := Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.File.Close()
		w.Discard()
		dir.Close()
	})
	return w
}

var forms = map[compress.Method][]byte{compress.None: nil, compress.S2: nil, compress.Zstd: make([]byte, seal.KeyBytes)}

func text(size int) []byte { return bytes.Repeat([]byte("seven b"), size/7+1)[:size] }

func TestValuesReadBackAndDamageIsCaught(t *testing.T) {
	for method, key := range forms {
		w := newWriter(t, method, key)
		for _, size := range []int{1, granuleBytes, maxPieceBytes, maxPieceBytes + 1, 5 * maxPieceBytes} {
			value := text(size)
			p, appendErr := w.Append(value)
			copied, copyErr := w.Copy(t.Context(), w.File, p)
			got, err := w.File.Read(copied)
			if err := errors.Join(appendErr, copyErr, err, w.out.WriteAhead([]byte{0xEE}, p.Offset)); err != nil || !bytes.Equal(got, value) {
				t.Fatalf("method %d, %d bytes: read %d, %v", method, size, len(got), err)
			}
			if _, err := w.File.Read(p); !errors.Is(err, seal.ErrCorrupt) || !errors.Is(w.File.Verify(t.Context(), p), seal.ErrCorrupt) {
				t.Errorf("method %d, %d bytes: damage gives %v", method, size, err)
			}
		}
	}
}

// appendAsVersion1 writes a value with no index, in frames of any size.
func appendAsVersion1(w *Writer, value []byte) (p Pointer, err error) {
	p = Pointer{File: w.out.Ref.Number, Offset: w.end, Length: int64(len(value)), Framed: w.framed}
	if w.framed {
		for piece := range slices.Chunk(value, maxPieceBytes/3) {
			err = errors.Join(err, w.out.Write(appendFrame(nil, w.out, w.File.dir.Packer, piece)))
		}
	} else {
		p.Checksum, err = w.out.Bind(xxh3.Hash(value), p.Offset), w.out.Write(value)
	}
	w.end, p.Stored = w.out.Size(), w.out.Size()-p.Offset
	return p, err
}

func TestLargeValueWithNoIndex(t *testing.T) {
	for method, key := range forms {
		w, value := newWriter(t, method, key), text(2*maxPieceBytes+5)
		p, appendErr := appendAsVersion1(w, value)
		copied, err := w.Copy(t.Context(), w.File, p)
		if err := errors.Join(appendErr, err); err != nil || !copied.Indexed() {
			t.Fatalf("method %d: the copy is %+v, %v", method, copied, err)
		}
		for _, p := range []Pointer{p, copied} {
			streamed, streamErr := io.ReadAll(iotest.HalfReader(io.NewSectionReader(w.File.NewReader(p), 3, p.Length)))
			whole, err := w.File.Read(p)
			if err := errors.Join(streamErr, err); err != nil || !bytes.Equal(streamed, value[3:]) || !bytes.Equal(whole, value) {
				t.Fatalf("method %d, %+v: read %d and %d bytes, %v", method, p, len(streamed), len(whole), err)
			}
		}
		early, late := w.File.NewReader(p), w.File.NewReader(p)
		_, before := early.ReadAt(make([]byte, 1), 0)
		if err := errors.Join(before, w.out.WriteAhead([]byte{0xEE}, p.End()-1)); err != nil {
			t.Fatal(err)
		}
		for _, r := range []*Reader{early, late} {
			if _, err := r.ReadAt(make([]byte, 1), p.Length-1); !errors.Is(err, seal.ErrCorrupt) {
				t.Errorf("method %d: damage gives %v", method, err)
			}
		}
	}
}

func TestLongWorkEndsWithItsContext(t *testing.T) {
	w := newWriter(t, compress.None, nil)
	p, err := w.Append(text(3 * maxPieceBytes))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Copy(ctx, w.File, p); !errors.Is(err, context.Canceled) || !errors.Is(w.File.Verify(ctx, p), context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzIndexedValue reads hostile frames and a hostile index, both behind valid checksums.
func FuzzIndexedValue(f *testing.F) {
	plain := append(text(minPieceBytes), byte(compress.None))
	second := byte(frameHeaderBytes + len(plain) + 8 - 256)
	f.Add(plain, []byte("x\x00"), []byte{0, 0, 0, 0, 0, 0, 0, 0, second, 1, 0, 0, 0, 0, 0, 0}, uint16(minPieceBytes+1), true)
	f.Add(plain, plain, text(40), uint16(2*minPieceBytes), false)
	f.Fuzz(func(t *testing.T, first, second, entries []byte, length uint16, framed bool) {
		w := newWriter(t, compress.None, nil)
		for _, packed := range [][]byte{first, second} {
			frame := w.out.Seal(append(make([]byte, frameHeaderBytes), packed...), frameHeaderBytes, w.out.Size()+frameHeaderBytes)
			binary.LittleEndian.PutUint32(frame, uint32(len(frame)-frameHeaderBytes))
			if err := w.out.Write(frame); err != nil {
				t.Fatal(err)
			}
		}
		index := indexBuilder{pages: slices.Collect(slices.Chunk(entries, minPieceBytes/pagesPerPiece))}
		if err := index.writeTo(w.out); err != nil {
			t.Fatal(err)
		}
		p, err := ParsePointer(Pointer{Length: int64(length), Stored: w.out.Size(), Framed: framed, PieceBytes: minPieceBytes}.Append(nil))
		if err != nil {
			return
		}
		whole, wholeErr := w.File.Read(p)
		streamed, err := io.ReadAll(io.NewSectionReader(w.File.NewReader(p), 0, p.Length))
		switch {
		case wholeErr == nil && err == nil && len(whole) == int(length) && bytes.Equal(whole, streamed):
		case errors.Is(wholeErr, seal.ErrCorrupt) && errors.Is(err, seal.ErrCorrupt):
		default:
			t.Fatalf("Read gave %d bytes, %v, and a Reader %d, %v", len(whole), wholeErr, len(streamed), err)
		}
	})
}
