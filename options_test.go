package drey_test

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

func TestNoSyncLeavesSyncingToSync(t *testing.T) {
	for noSync, want := range map[bool]int64{false: 10, true: 0} {
		s := storetest.InMemory(t, drey.Options{NoSync: noSync}, storetest.Manual)
		storetest.Put(t, s, "opens=log")
		before := s.Disk.Syncs.Load()
		storetest.PutNumbered(t, s, 10, 1)
		storetest.WantEqual(t, "syncs by ten commits", s.Disk.Syncs.Load()-before, want)
		storetest.Must(t, s.Sync())
		storetest.WantEqual(t, "syncs after Sync", s.Disk.Syncs.Load()-before, max(want, 1))
	}
}

// It measures the whole heap, so it does not run in parallel with others.
func TestMemoryIsACeiling(t *testing.T) {
	if testing.Short() {
		t.Skip("writes several times the ceiling")
	}
	const ceiling, keys, batch = 8 << 20, 140_000, 2000
	for name, oneTransaction := range map[string]bool{"many transactions": false, "one transaction": true} {
		t.Run(name, func(t *testing.T) {
			before := storetest.LiveHeapBytes()
			s := storetest.OnDisk(t, drey.Options{Memory: ceiling, NoSync: true})
			value, tx := storetest.Noise(1, 100), s.MustBegin(drey.Write)
			for i := range keys {
				storetest.Must(t, tx.Put(storetest.Numbered(i*7919%keys), value))
				if i%(10*batch) == 0 {
					stats := s.Stats()
					storetest.WantAtMost(t, "memory by Stats", stats.MemoryBytes+stats.PinnedBytes, ceiling)
					storetest.WantAtMost(t, "live heap", storetest.LiveHeapBytes()-before, ceiling)
				}
				if i%batch == 0 && !oneTransaction {
					storetest.Must(t, tx.Commit())
					tx = s.MustBegin(drey.Write)
				}
			}
			storetest.Must(t, tx.Commit())
			s.MustView(func(tx drey.Tx) { storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), keys) })
			storetest.WantAtMost(t, "live heap", storetest.LiveHeapBytes()-before, ceiling)
		})
	}
}

func TestEveryOptionButTheKeyMayChange(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{})
	value := strings.Repeat("compressible ", 1000)
	for i, options := range []drey.Options{
		{Memory: math.MaxInt64, Compression: drey.FastCompression},
		{Memory: 8 << 20, Compression: drey.BestCompression, NoSync: true},
		{Memory: 9_999_999, Preload: true},
	} {
		s.Options = options
		s.Reopen()
		storetest.Must(t, errors.Join(s.Put(storetest.Numbered(2*i), []byte(value)), s.Put(storetest.Numbered(2*i+1), []byte(value[:500]))))
		s.MustCompact()
		for j := range i + 1 {
			storetest.WantValue(t, s, string(storetest.Numbered(2*j)), value)
			storetest.WantValue(t, s, string(storetest.Numbered(2*j+1)), value[:500])
		}
	}
}

func TestInMemoryUsesNoFilesAndForgets(t *testing.T) {
	t.Chdir(storetest.TempDir(t))
	options := drey.Options{InMemory: true, Memory: 8 << 20, EncryptionKey: storetest.SecretKey}
	s, other := storetest.In(t, "", options), storetest.In(t, "", options)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 2000, 5000) }) // more than Memory
	s.MustCompact()
	s.WantNumbered(2000, 5000)
	storetest.Must(t, s.Check(t.Context()))
	other.WantRows("")
	storetest.WantEqual(t, "files", len(storetest.Need(os.ReadDir("."))(t)), 0)
	s.Reopen()
	s.WantRows("")
}

func TestOpenReadsOnlyTheManifestUnlessItPreloads(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 300, 150) })
	storetest.Must(t, s.Close())
	reads := s.Disk.Reads.Load()
	s.Open()
	storetest.WantEqual(t, "reads", s.Disk.Reads.Load()-reads, 1)
	storetest.WantEqual(t, "mappings", s.Disk.OpenMappings.Load(), 0)
	s.Options.Preload = true
	s.Reopen()
	storetest.WantEqual(t, "mappings with Preload", int(s.Disk.OpenMappings.Load()), s.Stats().Tables+s.Stats().ValueFiles)
}

func TestLoggerAndStatsTellOfABackgroundFailure(t *testing.T) {
	lines := make(storetest.LogLines, 1)
	s := storetest.Tiny(t, drey.Options{Logger: slog.New(slog.NewTextHandler(lines, nil))}, enginetest.Background)
	// The disk fills during the second commit's sync, so before its flush.
	storetest.Put(t, s, "a=1")
	fill := func(path string) {
		if strings.HasSuffix(path, ".log") {
			s.Disk.Full.Store(true)
		}
	}
	s.MustUpdate(func(tx drey.Tx) { storetest.Put(t, tx, "b=2"); s.Disk.BeforeSync.Store(&fill) })
	s.Disk.BeforeSync.Store(nil)
	storetest.Eventually(t, "a failed flush", func() bool { return s.Stats().BackgroundError != nil })
	storetest.WantMention(t, errors.New(storetest.Receive(t, lines)), "no space")
	s.Disk.Full.Store(false)
	storetest.Eventually(t, "the flush to be retried", func() bool { return s.Stats().BackgroundError == nil })
	s.WantRows("a=1 b=2")
}

func TestCompressionShrinksWhatItCanAndStoresTheRestPlain(t *testing.T) {
	for _, size := range []int{200, 20_000} {
		keys := 400_000 / size
		store := func(compression drey.Compression, value func(i int) []byte) *storetest.Store {
			s := storetest.InMemory(t, drey.Options{Compression: compression})
			s.MustUpdate(func(tx drey.Tx) {
				for i := range keys {
					storetest.Must(t, tx.Put(storetest.Numbered(i), value(i)))
				}
			})
			s.Reopen()
			for i := range keys {
				storetest.WantValue(t, s, string(storetest.Numbered(i)), string(value(i)))
			}
			return s
		}
		text := func(i int) []byte { return []byte(strings.Repeat(fmt.Sprintf("row number %d; ", i), size)[:size]) }
		random := func(i int) []byte { return storetest.Noise(i, size) }
		plain := store(drey.NoCompression, text).DiskBytes()
		for _, compression := range []drey.Compression{drey.FastCompression, drey.BestCompression} {
			storetest.WantAtMost(t, "bytes of text", store(compression, text).DiskBytes(), plain/2)
			s := store(compression, random)
			storetest.WantAtMost(t, "bytes of noise", s.DiskBytes(), plain+plain/50)
			storetest.WantEqual(t, "noise is stored as it is", s.FilesContain(string(random(keys/2))), true)
		}
	}
}

func TestViewAndGetAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, errors.Join(tx.Put([]byte("large"), storetest.Noise(1, 10_000)), tx.PutTTL([]byte("lapsing"), nil, 1e9)))
		storetest.Put(t, tx, "settled=1")
		storetest.Put(t, storetest.CreatePath(t, tx, "bucket"), "inner=1")
	})
	s.MustCompact()
	storetest.Put(t, s, "fresh=1")
	for key, want := range map[string]error{"settled": nil, "fresh": nil, "large": nil, "lapsing": nil, "inner": nil, "missing": drey.ErrNotFound} {
		name, inner := []byte(key), key == "inner"
		var err error
		allocations := testing.AllocsPerRun(100, func() {
			err = s.View(func(tx drey.Tx) error {
				b := tx.Root()
				if inner {
					b, _ = tx.Bucket("bucket")
				}
				return storetest.ErrorOf(b.Get(name))
			})
		})
		storetest.WantError(t, err, want)
		storetest.WantEqual(t, "allocations for "+key, allocations, 0)
	}
}

func TestStatsFollowTheStore(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	storetest.Put(t, s, "a=1 b=2")
	reader := s.MustBegin(drey.Read)
	stats := s.Stats()
	storetest.WantEqual(t, "commits", stats.Commits, 2)
	storetest.WantEqual(t, "open transactions", stats.OpenTransactions, 1)
	storetest.WantEqual(t, "pinned bytes", stats.PinnedBytes, 0)
	storetest.WantEqual(t, "disk bytes with a log", stats.DiskBytes, s.DiskBytes())

	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 300, 150) })
	s.MustCompact()
	storetest.WantAtLeast(t, "bytes pinned by a reader of a flushed memtable", s.Stats().PinnedBytes, 1)
	reader.Rollback()
	s.Settle()
	stats = s.Stats()
	storetest.WantEqual(t, "disk bytes", stats.DiskBytes, s.DiskBytes())
	storetest.WantEqual(t, "garbage and pinned bytes", stats.GarbageBytes+stats.PinnedBytes, 0)
	storetest.WantEqual(t, "runs", stats.Runs, 1)
	storetest.WantAtLeast(t, "bytes written", stats.BytesWritten, stats.DiskBytes)
}
