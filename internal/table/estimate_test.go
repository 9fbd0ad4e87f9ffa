package table

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/vfs"
)

const mixedRows, mixedValueBytes = 2000, 200

// buildMixed writes a compressed table whose values are noise or else zeros.
func buildMixed(t *testing.T, isNoise func(i int) bool) (*Table, []row.Row) {
	dir, err := files.OpenDir(vfs.NewMemory(), "/", files.Limits{Descriptors: 1, CacheBytes: 8 << 20})
	noError(t, err)
	t.Cleanup(dir.Close)
	dir.Packer = compress.NewPacker(compress.S2, 0)
	b := NewBuilder(dir, Limits{BlockBytes: MaxBlockBytes, TableBytes: maxFileBytes, Rows: mixedRows, BufferBytes: 1 << 20}, 0, false)
	b.PackWith(encoderFor(dir, func(int) []byte { return make([]byte, mixedValueBytes) }))
	rows, noise := make([]row.Row, mixedRows), rand.NewChaCha8([32]byte{})
	for i := range rows {
		rows[i] = row.Row{Key: fmt.Appendf(nil, "%08d", i), Payload: make([]byte, mixedValueBytes)}
		if isNoise(i) {
			_, _ = noise.Read(rows[i].Payload)
		}
		noError(t, b.Add(&rows[i], row.Hash(0, rows[i].Key)))
	}
	table, _, err := b.Finish()
	noError(t, errors.Join(err, b.Sync()))
	t.Cleanup(table.Close)
	return table, rows
}

func inLastTenth(i int) bool { return i >= mixedRows*9/10 }

func TestFootprintChargesNoiseForWhatItTakesOnDisk(t *testing.T) {
	for name, isNoise := range map[string]func(int) bool{"apart": inLastTenth, "interleaved": func(i int) bool { return i%10 == 0 }} {
		table, rows := buildMixed(t, isNoise)
		var all, noise int64
		for i := range rows {
			var found row.Row
			_, err := table.Get(rows[i].Key, row.Hash(0, rows[i].Key), &found)
			noError(t, err)
			size := table.Footprint(&found)
			all += size
			if isNoise(i) {
				noise += size
			}
		}
		const noiseBytes = mixedRows / 10 * mixedValueBytes
		if noise < noiseBytes*2/3 || noise > noiseBytes*3/2 || all < table.FileBytes*9/10 || all > table.FileBytes*11/10 {
			t.Errorf("%s: %d bytes of noise count as %d, and a file of %d as %d", name, noiseBytes, noise, table.FileBytes, all)
		}
	}
}

func TestPositionRisesWithBytesOnDiskAndNotWithRows(t *testing.T) {
	table, rows := buildMixed(t, inLastTenth)
	positions := make([]float64, len(rows))
	for i := range rows {
		var err error
		positions[i], err = table.Position(rows[i].Key)
		noError(t, err)
	}
	if !slices.IsSorted(positions) || positions[0] != 0 || positions[len(rows)-1] > 1 {
		t.Error("the positions do not rise from 0 to at most 1")
	}
	got, want := 1-positions[mixedRows*9/10], mixedRows/10*mixedValueBytes/float64(table.FileBytes)
	if math.Abs(got-want) > 0.1 {
		t.Errorf("the noise takes %.2f of the file, and is given %.2f", want, got)
	}
}
