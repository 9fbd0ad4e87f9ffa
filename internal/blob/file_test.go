package blob

import (
	"bytes"
	"errors"
	"testing"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

func TestValuesReadBackAndDamageIsCaught(t *testing.T) {
	for method, key := range map[compress.Method][]byte{compress.None: nil, compress.S2: nil, compress.Zstd: make([]byte, seal.KeyBytes)} {
		dir, err := files.OpenDir(vfs.Disk, t.TempDir(), files.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		defer dir.Close()
		dir.Key, dir.Packer = key, compress.NewPacker(method, 0)
		w, err := Create(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, size := range []int{1, granuleBytes, chunkBytes, chunkBytes + 1, 5 * chunkBytes} {
			value := bytes.Repeat([]byte("seven b"), size)[:size]
			p, appendErr := w.Append(value)
			copied, copyErr := w.Copy(w.File, p)
			got, err := w.File.Read(copied)
			if err := errors.Join(appendErr, copyErr, err, w.out.WriteAhead([]byte{0xEE}, p.Offset)); err != nil || !bytes.Equal(got, value) {
				t.Fatalf("method %d, %d bytes: read %d, %v", method, size, len(got), err)
			}
			if _, err := w.File.Read(p); !errors.Is(err, seal.ErrCorrupt) || !errors.Is(w.File.Verify(p), seal.ErrCorrupt) {
				t.Errorf("method %d, %d bytes: damage gives %v", method, size, err)
			}
		}
		w.File.Close()
		w.Discard()
	}
}
