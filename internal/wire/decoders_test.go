package wire_test

// Every decoder of stored bytes is fuzzed here, under one guard. Inputs are
// sealed first, so that they reach the code behind the checksums.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// guard fails if decode hangs, or allocates out of proportion to its input.
// The fixed allowance covers a packed unit, which may unpack to 1 MiB.
func guard(t *testing.T, input []byte, decode func()) {
	defer time.AfterFunc(20*time.Second, func() { panic("the decoder hangs") }).Stop()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20+256*uint64(len(input)) {
		t.Fatalf("%d bytes of input allocated %d", len(input), used)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func okOrCorrupt(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, seal.ErrCorrupt) {
		t.Fatalf("not reported as damage: %v", err)
	}
}

// folder returns a folder in memory, which holds one file if it is named.
func folder(name string, data []byte) *files.Dir {
	limits := files.Limits{Mappings: 4, MappedBytes: 1 << 30, Descriptors: 4, CacheBytes: 1 << 16}
	dir := must(files.OpenDir(vfs.NewMemory(), "/", limits))
	if name != "" {
		file := must(dir.Folder.Create(name, ""))
		defer file.Close()
		must(file.WriteAt(data, 0))
	}
	return dir
}

func contents(dir *files.Dir, name string) []byte {
	file := must(dir.Open(name))
	defer file.Close()
	return must(io.ReadAll(io.NewSectionReader(file, 0, must(file.Size()))))
}

func FuzzRow(f *testing.F) {
	f.Add(row.Append(nil, row.Inline, []byte("key"), []byte("value"), row.Never))
	f.Add(row.Append(nil, row.Pointer, make([]byte, 256), nil, 7))
	f.Fuzz(func(t *testing.T, src []byte) {
		guard(t, src, func() {
			var r, again row.Row
			size := r.Decode(src)
			if size > 0 && (again.Decode(r.Append(nil)) == 0 || !reflect.DeepEqual(r, again) ||
				r.Expiry() != again.Expiry() || !bytes.HasSuffix(src[:size], r.Body())) {
				t.Fatalf("%v comes back as %v", r, again)
			}
		})
	})
}

func FuzzPointer(f *testing.F) {
	f.Add(blob.Pointer{File: 1, Offset: 9, Length: 5000, Checksum: 3}.Append(nil))
	f.Add(blob.Pointer{File: 1, Length: 5000, Stored: 70, Framed: true}.Append(nil))
	f.Add(blob.Pointer{File: 1, Length: 5 << 30, Stored: 6 << 30, PieceBytes: 64 << 10}.Append(nil))
	f.Add(blob.Pointer{File: 1, Length: 5000, Stored: 700, Framed: true, PieceBytes: 256}.Append(nil))
	f.Fuzz(func(t *testing.T, src []byte) {
		guard(t, src, func() {
			p, err := blob.ParsePointer(src)
			if okOrCorrupt(t, err); err == nil && (must(blob.ParsePointer(p.Append(nil))) != p || p.End() < p.Offset) {
				t.Fatalf("accepted %+v", p)
			}
		})
	})
}

func FuzzPackedUnit(f *testing.F) {
	for _, method := range []compress.Method{compress.None, compress.S2, compress.Zstd} {
		f.Add(compress.NewPacker(method, 0).Append(nil, bytes.Repeat([]byte("unit "), 60)))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		guard(t, src, func() {
			if raw, _, ok := compress.Unpack(src); ok && len(raw) > max(len(src), 1<<20) {
				t.Fatalf("unpacked to %d bytes", len(raw))
			}
		})
	})
}

func FuzzBucketNumber(f *testing.F) {
	f.Add(catalog.Root.Append(nil))
	f.Add(catalog.Bucket(1 << 40).Append(nil))
	f.Fuzz(func(t *testing.T, src []byte) {
		guard(t, src, func() {
			b, err := catalog.Parse(src)
			if okOrCorrupt(t, err); err == nil && must(catalog.Parse(b.Append(nil))) != b {
				t.Fatalf("accepted %d", b)
			}
		})
	})
}

func FuzzLogSegment(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00rows"), []byte("tail"))
	f.Add([]byte{1}, []byte("\x01\x00\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, body, tail []byte) {
		var segment wal.Segment // whose marker is 1
		sealer := seal.New(nil, segment.Use)
		data := binary.LittleEndian.AppendUint32([]byte{1, 0, 0, 0}, uint32(len(body)+sealer.Overhead()))
		data = append(sealer.Seal(append(data, body...), 8, 0), tail...)
		dir, segments := folder(segment.Name(), data), []wal.Segment{segment, segment}
		guard(t, data, func() {
			okOrCorrupt(t, wal.Replay(dir, segments, func([]byte) error { return nil }))
			okOrCorrupt(t, wal.ReplayUpTo(dir, segment, int64(len(data)), func([]byte) error { return nil }))
			okOrCorrupt(t, errors.Join(wal.Salvage(dir, segments, func([]byte) bool { return true })...))
		})
	})
}

func FuzzManifestState(f *testing.F) {
	const identityAt, headerBytes = 16, 56
	dir := folder("", nil)
	values := []manifest.ValueFile{{}, {Compression: compress.S2}, {Compression: compress.Unknown}}
	must(0, (&manifest.File{Dir: dir}).Save(&manifest.State{Logs: make([]wal.Segment, 2), Values: values, Tree: []byte{0}, Compression: compress.Zstd}))
	saved := contents(dir, manifest.Name)
	sealer := seal.New(nil, seal.ID(saved[identityAt:]))
	intact := saved[headerBytes : len(saved)-sealer.Overhead()]
	f.Add(intact)
	for fromEnd := 1; fromEnd <= 1+len(values); fromEnd++ { // the settings for compression
		unknown := bytes.Clone(intact)
		unknown[len(unknown)-fromEnd] = byte(compress.Unknown + 1)
		f.Add(unknown)
		f.Add(intact[:len(intact)-fromEnd])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		dir := folder(manifest.Name, sealer.Seal(append(saved[:headerBytes:headerBytes], body...), headerBytes, headerBytes))
		guard(t, body, func() {
			state, err := (&manifest.File{Dir: dir}).Load()
			okOrCorrupt(t, err)
			unknown := func(file manifest.ValueFile) bool { return file.Compression > compress.Unknown }
			if err == nil && (state.Compression > compress.Unknown || slices.ContainsFunc(state.Values, unknown)) {
				t.Fatalf("accepted a setting that does not exist: %+v", state)
			}
		})
	})
}

func FuzzTree(f *testing.F) {
	expiries := table.Expiries{{At: 5, Bytes: 9}}
	for _, meta := range []table.Meta{
		{Ref: files.Ref{Number: 1}, FileBytes: 9000, Expiries: expiries, Old: true},
		{Ref: files.Ref{Number: 2}, FileBytes: 9000, Totals: table.Totals{Keys: 7, Tombstones: 1, Bytes: 300}},
		{FileBytes: 9000, Expiries: expiries, FirstExpiry: 3, Compression: compress.Zstd, DictionaryBytes: 1100, Dictionary: dictionary.ID{1}},
	} {
		saved := tree.New(
			&tree.Run{Deletes: []tree.Delete{{Span: row.Point([]byte("a"))}}},
			&tree.Run{Slices: []tree.Slice{{Table: &table.Table{Meta: meta}, Span: row.All, Share: 0.5}}},
		).Encode()
		if _, ok := tree.List(nil, saved); !ok {
			f.Fatalf("a tree with %+v is refused", meta)
		}
		f.Add(saved)
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		guard(t, src, func() {
			if listing, ok := tree.List(nil, src); ok {
				listing.For([]byte("a"))
				saved := listing.Tree().Encode()
				if again, ok := tree.List(nil, saved); !ok || !bytes.Equal(again.Tree().Encode(), saved) {
					t.Fatal("an accepted tree does not survive being saved")
				}
			}
		})
	})
}
