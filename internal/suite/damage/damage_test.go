package damage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// failingReads all come to key 50 of 100, and ignore what goes wrong.
var failingReads = map[string]func(drey.Tx){
	"Get":      func(tx drey.Tx) { _, _ = tx.Get(storetest.Numbered(50)) },
	"Scan":     func(tx drey.Tx) { tx.Scan(storetest.All)(func(_, _ []byte) bool { return true }) },
	"Backward": func(tx drey.Tx) { tx.Backward(storetest.All)(func(_, _ []byte) bool { return true }) },
	"Cursor": func(tx drey.Tx) {
		for c := tx.Cursor(storetest.All); c.Next(); {
			c.Value()
		}
	},
}

// wantFailuresToStick checks rule 5 on a store whose key 50 cannot be read.
func wantFailuresToStick(t *testing.T, s *storetest.Store, want error) {
	t.Helper()
	for name, read := range failingReads {
		careless := func(tx drey.Tx) error { _ = tx.Put([]byte("written"), nil); read(tx); return nil }
		storetest.WantAllErrors(t, []error{s.View(careless), s.Update(careless), s.Optimistic(careless)}, want)
		storetest.WantError(t, s.View(func(tx drey.Tx) error { read(tx); return storetest.ErrGiveUp }), want)

		tx := s.MustBegin(drey.Write)
		storetest.Must(t, careless(tx))
		storetest.WantAllErrors(t, slices.Concat([]error{tx.Err()}, storetest.ReadErrors(tx.Root()), storetest.WriteErrors(tx.Root())), want)
		storetest.WantNothingToIterate(t, tx.Root())
		storetest.WantError(t, tx.Commit(), want)
		storetest.WantEqual(t, "commits after a failed "+name, s.Stats().Commits, 0)
	}
}

func TestDamageSticksToTheTransaction(t *testing.T) {
	for _, size := range []int{20, 500} {
		for _, tunings := range [][]storetest.Tuning{nil, {enginetest.Unmapped}} {
			s := storetest.Tiny(t, drey.Options{}, tunings...)
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 100, size) })
			s.MustCompact()
			name := s.Spoil(storetest.Noise(50, size))
			s.Open()
			wantFailuresToStick(t, s, drey.ErrCorrupt)
			storetest.WantMention(t, storetest.ErrorOf(s.Get(storetest.Numbered(50))), name)
			storetest.WantMention(t, s.Check(t.Context()), name)
			storetest.WantValue(t, s, string(storetest.Numbered(99)), string(storetest.Noise(99, size)))
		}
	}
}

func TestReadErrorSticksButOnlyToItsTransaction(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{}, enginetest.Unmapped)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 100, 20) })
	s.Reopen()
	s.MustUpdate(func(drey.Tx) {}) // the first writer reads the manifest
	failure := errors.New("input/output error")
	s.Disk.ReadError.Store(&failure)
	wantFailuresToStick(t, s, failure)
	s.Disk.ReadError.Store(nil)
	s.WantNumbered(100, 20)
}

func TestPreloadFindsDamageAtOpen(t *testing.T) {
	for _, size := range []int{20, 500} {
		s := storetest.Tiny(t, drey.Options{})
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 100, size) })
		s.MustCompact()
		s.Spoil(storetest.Noise(50, size))
		storetest.WantError(t, storetest.ErrorOf(s.OpenWith(drey.Options{Preload: true})), drey.ErrCorrupt)
		storetest.WantEqual(t, "files and mappings left open", s.Disk.OpenFiles.Load()+s.Disk.OpenMappings.Load(), 0)
		s.Open() // so the failed Open gave up its lock
	}
}

func TestCheckReadsAgainWhatWasVerifiedBefore(t *testing.T) {
	for _, size := range []int{20, 5000} {
		s := storetest.OnDisk(t, drey.Options{})
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 100, size) })
		s.Reopen()
		s.WantNumbered(100, size)
		s.Damaged = true
		for _, path := range s.Paths("") {
			if offset := bytes.Index(s.ReadFile(path), storetest.Noise(50, size)); offset >= 0 {
				s.FlipBit(path, offset)
			}
		}
		storetest.WantError(t, s.Check(t.Context()), drey.ErrCorrupt)
	}
}

func TestMergeDoesNotLaunderDamage(t *testing.T) {
	for _, size := range []int{20, 500} {
		s := storetest.Tiny(t, drey.Options{})
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 100, size) })
		s.MustCompact()
		s.Spoil(storetest.Noise(50, size))
		s.Open()
		s.MustUpdate(func(tx drey.Tx) {
			for i := 1; i < 100; i += 2 {
				storetest.Must(t, tx.Delete(storetest.Numbered(i)))
			}
		})
		if err := s.Compact(t.Context()); err != nil {
			storetest.WantError(t, err, drey.ErrCorrupt)
		}
		storetest.WantError(t, storetest.ErrorOf(s.Get(storetest.Numbered(50))), drey.ErrCorrupt)
	}
}

// readAllAndCheck opens a store that PutNumbered has filled. It fails the test
// on wrong data, and returns the errors of reading and of checking.
func readAllAndCheck(t *testing.T, s *storetest.Store, count, size int) (read, checked error) {
	db, err := s.OpenWith(s.Options)
	if err != nil {
		return err, err
	}
	defer db.Close()
	read = db.View(func(tx drey.Tx) error {
		rows := 0
		for key, value := range tx.Scan(storetest.All) {
			storetest.WantEqual(t, "row", string(key)+string(value), string(storetest.Numbered(rows))+string(storetest.Noise(rows, size)))
			rows++
		}
		for i := 0; i < count && tx.Err() == nil; i++ {
			if value, _ := tx.Get(storetest.Numbered(i)); tx.Err() == nil {
				storetest.WantEqual(t, "value", string(value), string(storetest.Noise(i, size)))
				storetest.WantEqual(t, "rows", rows, count)
			}
		}
		return nil
	})
	return read, db.Check(context.Background())
}

func TestEveryFlippedBitIsErrCorrupt(t *testing.T) {
	t.Parallel()
	const count, size = 6, enginetest.LargeValueBytes
	for name, options := range map[string]drey.Options{
		"plain": {}, "compressed": {Compression: drey.FastCompression}, "encrypted": {EncryptionKey: storetest.SecretKey},
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.Tiny(t, options)
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, size) })
			storetest.Must(t, s.Close())
			storetest.WantEqual(t, "files", len(s.Paths("")), 3)
			for _, path := range s.Paths("") {
				length := len(s.ReadFile(path))
				for offset := 0; offset < length; offset += 1 + length/storetest.Rounds(600) {
					s.FlipBit(path, offset)
					read, checked := readAllAndCheck(t, s, count, size)
					if !errors.Is(checked, drey.ErrCorrupt) || read != nil && !errors.Is(read, drey.ErrCorrupt) {
						t.Fatalf("with byte %d of %s changed, reading gave %v and Check gave %v", offset, path, read, checked)
					}
					s.FlipBit(path, offset)
				}
			}
		})
	}
}

func TestMissingOrSwappedFileIsErrCorrupt(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		for _, key := range [][]byte{nil, storetest.SecretKey} {
			t.Run(fmt.Sprintf("%s/encrypted=%t", suffix, key != nil), func(t *testing.T) {
				s := storetest.Tiny(t, drey.Options{EncryptionKey: key})
				s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 300, 200) })
				s.MustCompact()
				storetest.Must(t, s.Close())
				s.Damaged = true
				paths := s.Paths(suffix)
				storetest.Must(t, s.FS().Remove(paths[1]))
				for range 2 {
					read, checked := readAllAndCheck(t, s, 300, 200)
					storetest.WantAllErrors(t, []error{read, checked}, drey.ErrCorrupt)
					_ = s.FS().WriteFile(paths[1], s.ReadFile(paths[0])) // for the second round
				}
			})
		}
	}
}
