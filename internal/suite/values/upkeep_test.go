package values

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

func TestMergesLeaveAStagedValueWhereItIs(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		s.PutStaged("key", huge)
		file := s.Paths(".values")[0]
		for range 3 {
			storetest.PutNumbered(t, s, 20, 300)
			s.Settle()
		}
		s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.Expire(key, storetest.Epoch.Add(time.Hour))) })
		s.MustCompact()
		storetest.WantEqual(t, "the file is still there", slices.Contains(s.Paths(".values"), file), true)
		storetest.WantStreamed(t, s.DB, "key", huge)
		s.Clock.Advance(time.Hour)
		s.Settle()
		storetest.WantEqual(t, "the file outlasts its key", slices.Contains(s.Paths(".values"), file), false)
	})
}

func TestCompactBringsAHugeValueToAnotherCompression(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	value := bytes.Repeat([]byte("the oak and the elm "), whole)
	storetest.PutNumbered(t, s, 3, 300)
	s.PutStaged("later", value)
	for _, compression := range []drey.Compression{drey.BestCompression, drey.FastCompression, drey.NoCompression} {
		s.Options.Compression = compression
		s.Reopen()
		s.MustCompact()
		storetest.WantStreamed(t, s.DB, "later", value)
		storetest.WantEqual(t, "compressed", s.FileBytes(".values") < int64(len(value))/2, compression != drey.NoCompression)
		wantValueFiles(t, s, 2)
	}
}

// The rows lie far apart, so that different steps of a merge and batches of a salvage meet them.
func TestValueWithSeveralRowsIsCopiedOnce(t *testing.T) {
	t.Parallel()
	s := storetest.In(t, t.TempDir(), drey.Options{NoSync: true}, enginetest.Tiny, enginetest.SmallValues, smallCompressor)
	value, keys := storetest.Noise(1, 5*whole), []string{"a", "b", "z"}
	storetest.Must(t, s.SetHistory(time.Hour))
	staged := storetest.Stage(t, s.DB, value)
	s.MustUpdate(func(tx drey.Tx) {
		for _, key := range keys {
			storetest.Must(t, tx.PutStaged([]byte(key), staged))
		}
	})
	storetest.PutNumbered(t, s, 150, 60)
	wantOneCopy := func(s *storetest.Store) {
		t.Helper()
		for _, key := range keys {
			storetest.WantStreamed(t, s.DB, key, value)
		}
		storetest.WantEqual(t, "copies", s.FileBytes(".values")/int64(len(value)), 1)
	}
	before := s.Paths(".values")[0]
	s.Options.Compression = drey.FastCompression
	s.Reopen()
	s.MustCompact()
	storetest.WantEqual(t, "the old file is still there", slices.Contains(s.Paths(".values"), before), false)
	wantOneCopy(s)

	storetest.Must(t, s.Close())
	salvaged, config := t.TempDir(), engine.NewConfig(64<<20)
	enginetest.Tiny(&config)
	enginetest.SmallValues(&config)
	storetest.Need(engine.Salvage(t.Context(), s.Dir, salvaged, config))(t)
	wantOneCopy(storetest.In(t, salvaged, drey.Options{}))
}

// A merge drops the file between the transaction's start and its Expire.
func TestExpireOfAValueThatHasMoved(t *testing.T) {
	t.Parallel()
	for _, value := range [][]byte{huge, mixed(1, whole)} {
		s := open(t, drey.Options{})
		s.PutStaged("key", value)
		s.Options.Compression = drey.FastCompression
		s.Reopen()
		tx := s.MustBegin(drey.Optimistic)
		s.MustCompact()
		at := storetest.Epoch.Add(time.Hour)
		storetest.Must(t, tx.Expire(key, at))
		storetest.Must(t, tx.Commit())
		s.Reopen()
		storetest.WantStreamed(t, s.DB, "key", value)
		s.MustView(func(tx drey.Tx) { storetest.WantEqual(t, "expiry", storetest.Need(tx.Expiry(key))(t).Equal(at), true) })
	}
}

func TestCopiesCarryAHugeValue(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]drey.Options{"plain": forms["plain"], "best encrypted": forms["best encrypted"]} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			in := func(name string) *storetest.Store {
				return storetest.In(t, filepath.Join(parent, name), options, storetest.Manual, enginetest.SmallValues, smallCompressor)
			}
			s := in("store")
			s.PutStaged("flushed", huge)
			s.MustCompact()
			s.PutStaged("logged", huge[1:])
			storetest.Must(t, s.Backup(t.Context(), filepath.Join(parent, "backup")))
			storetest.Must(t, s.Checkpoint(filepath.Join(parent, "checkpoint")))
			restored := in("restored")
			storetest.Must(t, storetest.Restore(restored.DB, storetest.Dump(t, s.DB)))
			storetest.Must(t, s.Close())
			report := storetest.Need(drey.Salvage(t.Context(), s.Dir, filepath.Join(parent, "salvaged"), &options))(t)
			storetest.WantEqual(t, "losses", len(report), 0)
			if options.EncryptionKey != nil {
				storetest.Must(t, drey.Rekey(s.Dir, options.EncryptionKey, storetest.OtherKey))
				s.Options.EncryptionKey = storetest.OtherKey
			}
			s.Options.Preload = true
			s.Open()
			for _, copied := range []*storetest.Store{s, restored, in("backup"), in("checkpoint"), in("salvaged")} {
				storetest.WantStreamed(t, copied.DB, "flushed", huge)
				storetest.WantStreamed(t, copied.DB, "logged", huge[1:])
			}
		})
	}
}

// An earlier release reads only version 1, and must go on restoring all that it could hold.
func TestDumpIsOfVersion2OnlyForAHugeValue(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	wantVersion := func(tx drey.Tx, want uint32) {
		t.Helper()
		var out bytes.Buffer
		storetest.Need(tx.WriteTo(&out))(t)
		storetest.WantEqual(t, "version", binary.LittleEndian.Uint32(out.Bytes()[len("\x89DREYDMP"):]), want)
	}
	s.PutStaged("largest", mixed(1, whole))
	s.PutStaged("largest too", mixed(2, whole))
	for _, step := range []struct {
		write   func(drey.Tx) error
		version uint32
	}{
		{func(drey.Tx) error { return nil }, 1},
		{func(tx drey.Tx) error { return tx.PutStaged(key, storetest.Stage(t, s.DB, mixed(1, whole+1))) }, 2},
		{func(tx drey.Tx) error { return tx.Delete(key) }, 1},
	} {
		for _, spills := range []bool{false, true} {
			s.MustUpdate(func(tx drey.Tx) {
				storetest.Must(t, step.write(tx))
				if spills {
					s.Spill(tx)
				}
				wantVersion(tx, step.version)
			})
			s.MustView(func(tx drey.Tx) { wantVersion(tx, step.version) })
		}
		s.MustCompact()
		s.MustView(func(tx drey.Tx) { wantVersion(tx, step.version) })
	}
	storetest.Must(t, s.SetHistory(time.Hour))
	s.PutStaged("key", huge)
	storetest.Must(t, s.Delete(key))
	s.MustView(func(tx drey.Tx) { wantVersion(tx, 1) }) // though history has the value
}

func TestValueThatIsNotYetFlushedIsBackedUpOnceAndVerified(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	s.PutStaged("key", huge)
	file := s.Paths(".values")[0]
	s.FlipBit(file, len(huge)/2)
	storetest.WantError(t, s.Backup(t.Context(), "/backup"), drey.ErrCorrupt)
	s.FlipBit(file, len(huge)/2)

	created := s.Disk.ValueFilesCreated.Load()
	storetest.Must(t, s.Checkpoint("/checkpoint"))
	storetest.Must(t, s.Backup(t.Context(), "/backup"))
	storetest.Must(t, s.Backup(t.Context(), "/backup"))
	s.MustCompact()
	storetest.Must(t, s.Backup(t.Context(), "/backup"))
	storetest.WantEqual(t, "copies made", s.Disk.ValueFilesCreated.Load()-created, 1)
}
