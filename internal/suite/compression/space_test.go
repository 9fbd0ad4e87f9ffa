package compression

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
)

var (
	language    = texttest.New(1, 300)
	compressing = []drey.Compression{drey.FastCompression, drey.BestCompression}
)

func textOf(i, size int) []byte { return language.Text(rand.New(rand.NewPCG(uint64(i), 0)), size) }

func TestNoiseTakesNextToNoMoreSpaceWithCompression(t *testing.T) {
	for _, valueBytes := range []int{0, 8, 100, 1000, 10_000} {
		size := func(setting drey.Compression) int64 {
			s := storetest.InMemory(t, drey.Options{Compression: setting}, storetest.Manual)
			s.MustUpdate(func(tx drey.Tx) {
				for i := range 500_000 / (valueBytes + 100) {
					storetest.Must(t, tx.Put(storetest.Noise(-i-1, 16), storetest.Noise(i, valueBytes)))
				}
			})
			s.MustCompact()
			return s.FileBytes(".table") + s.FileBytes(".values")
		}
		plain := size(drey.NoCompression)
		for _, setting := range compressing {
			storetest.WantAtMost(t, fmt.Sprintf("setting %d with values of %d bytes", setting, valueBytes), size(setting), plain+plain/100)
		}
	}
}

func TestCompactConvertsBetweenAllSettingsOnce(t *testing.T) {
	const rows = 2000
	value := func(i int) []byte {
		if i%50 == 0 {
			return textOf(i, 20_000)
		}
		return textOf(i, 200)
	}
	fresh := func(options drey.Options) *storetest.Store {
		s := storetest.InMemory(t, options, storetest.Manual)
		s.MustUpdate(func(tx drey.Tx) {
			for i := range rows {
				storetest.Must(t, tx.Put(storetest.Numbered(i), value(i)))
			}
		})
		s.MustCompact()
		return s
	}
	const none, fast, best = drey.NoCompression, drey.FastCompression, drey.BestCompression
	for _, key := range [][]byte{nil, storetest.SecretKey} {
		sizes := map[string][]int64{}
		for _, setting := range []drey.Compression{none, fast, best} {
			s := fresh(drey.Options{Compression: setting, EncryptionKey: key})
			for _, kind := range []string{".table", ".values"} {
				sizes[kind] = append(sizes[kind], s.FileBytes(kind))
			}
		}
		for kind, size := range sizes { // or the test could not tell them apart
			storetest.WantAtMost(t, "fast "+kind, size[fast], size[none]*3/4)
			storetest.WantAtMost(t, "best "+kind, size[best], size[fast]*92/100)
		}
		s := fresh(drey.Options{EncryptionKey: key})
		for _, setting := range []drey.Compression{fast, best, none, best, fast, none} {
			s.Options.Compression = setting
			s.Reopen()
			s.MustCompact()
			for kind, size := range sizes {
				what := fmt.Sprintf("%s at setting %d", kind, setting)
				storetest.WantAtMost(t, what, s.FileBytes(kind), size[setting]*104/100)
				storetest.WantAtLeast(t, what, s.FileBytes(kind), size[setting]*96/100)
			}
			wantCompactToWriteNothing(s)
			s.MustView(func(tx drey.Tx) {
				i := 0
				for _, got := range tx.Scan(storetest.All) {
					storetest.WantEqual(t, "a value is as it was put", bytes.Equal(got, value(i)), true)
					i++
				}
				storetest.WantEqual(t, "rows", i, rows)
			})
		}
	}
}

func wantCompactToWriteNothing(s *storetest.Store) {
	s.T.Helper()
	written := s.Stats().BytesWritten
	s.MustCompact()
	storetest.WantEqual(s.T, "bytes written by a second Compact", s.Stats().BytesWritten-written, 0)
	created := s.Disk.TablesCreated.Load() + s.Disk.ValueFilesCreated.Load()
	s.Reopen()
	s.MustCompact()
	storetest.WantEqual(s.T, "files made by a Compact after reopening", s.Disk.TablesCreated.Load()+s.Disk.ValueFilesCreated.Load(), created)
}

func TestCompactDoesNotKeepTryingToShrinkNoise(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.PutNumbered(t, tx, 500, 200)
		storetest.PutNumbered(t, storetest.CreatePath(t, tx, "large"), 10, 20_000)
	})
	for _, setting := range compressing {
		s.Options.Compression = setting
		s.Reopen()
		s.MustCompact()
		wantCompactToWriteNothing(s)
	}
}
