package values

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/storetest"
)

func TestReaderKeepsTheContractsOfIO(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		for _, value := range [][]byte{{}, mixed(1, 50), mixed(2, 200), mixed(3, 3*piece+1)} {
			s.PutStaged("key", value)
			s.MustCompact()
			s.MustView(func(tx drey.Tx) { storetest.Must(t, iotest.TestReader(storetest.Need(tx.Reader(key))(t), value)) })
		}
	})
}

func TestReaderLastsAsLongAsItsTransaction(t *testing.T) {
	t.Parallel()
	for _, value := range [][]byte{huge, []byte("small")} {
		s := open(t, drey.Options{})
		s.PutStaged("key", value)
		tx := s.MustBegin(drey.Optimistic)
		storetest.WantError(t, storetest.ErrorOf(tx.Reader([]byte("missing"))), drey.ErrNotFound)
		storetest.WantError(t, storetest.ErrorOf(tx.Reader(nil)), drey.ErrKeySize)
		r := storetest.Need(tx.Reader(key))(t)
		storetest.Put(t, tx, "key=mine")
		storetest.Must(t, s.Delete(key))
		s.MustCompact()
		storetest.Together(t, 4, func(worker int) error {
			got, err := io.ReadAll(io.NewSectionReader(r, int64(worker), r.Size()))
			return errors.Join(err, storetest.Unless(bytes.Equal(got, value[worker:]), errors.New("wrong bytes")))
		})
		reading := storetest.InBackground(func() (err error) {
			for err == nil {
				_, err = r.ReadAt(make([]byte, 2), 1)
				runtime.Gosched()
			}
			return err
		})
		storetest.WantError(t, tx.Commit(), drey.ErrConflict)
		storetest.WantError(t, <-reading, drey.ErrTxDone)
		storetest.WantError(t, storetest.ErrorOf(tx.Reader(key)), drey.ErrTxDone)
	}
}

func TestReadFromTheMiddleIsAFewSmallReads(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		value := mixed(1, 400*piece)
		s.PutStaged("key", value)
		s.Reopen()
		s.MustView(func(tx drey.Tx) {
			r, got := storetest.Need(tx.Reader(key))(t), make([]byte, piece/16)
			before := s.Disk.Reads.Load()
			storetest.Need(r.ReadAt(got, 200*piece+9))(t)
			storetest.WantAtMost(t, "reads of an index page, a frame's size and a piece", s.Disk.Reads.Load()-before, 3)
			storetest.WantEqual(t, "bytes", string(got), string(value[200*piece+9:][:len(got)]))
		})
	})
}

// Whichever byte of the file is spoiled, the pieces that depend on it fail, and all others read.
func TestDamageIsFoundAndStaysLocal(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		const pieces = 7
		value := mixed(1, pieces*piece)
		s.PutStaged("key", value)
		s.Reopen()
		file := s.Paths(".values")[0]
		for offset := len(s.ReadFile(file)) - 1; offset >= 0; offset -= 7 {
			s.FlipBit(file, offset)
			failed := 0
			err := s.View(func(tx drey.Tx) error {
				r := storetest.Need(tx.Reader(key))(t)
				for at := 0; at < len(value); at += piece {
					got, want := make([]byte, piece), value[at:at+piece]
					if _, err := r.ReadAt(got, int64(at)); err != nil {
						failed, want = failed+1, make([]byte, piece)
					}
					storetest.WantEqual(t, "bytes left in the buffer", string(got), string(want))
				}
				all := make([]byte, len(value))
				n, err := r.ReadAt(all, 0)
				storetest.WantError(t, err, drey.ErrCorrupt)
				storetest.WantEqual(t, "what one long read leaves", string(all), string(value[:n])+string(make([]byte, len(value)-n)))
				storetest.WantError(t, tx.Err(), drey.ErrCorrupt)
				return nil
			})
			storetest.WantError(t, err, drey.ErrCorrupt)
			storetest.WantAtMost(t, "pieces lost, of the two on a page of the index", failed, 2)
			s.FlipBit(file, offset)
		}
	})
}

func TestDamageIsNeverCarriedOn(t *testing.T) {
	inEveryForm(t, func(t *testing.T, s *storetest.Store) {
		s.PutStaged("key", huge)
		storetest.Put(t, s, "other=1")
		s.Reopen()
		file := s.Paths(".values")[0]
		size := len(s.ReadFile(file))
		for _, offset := range []int{size / 2, size - 1} { // in a piece, and in the index
			s.FlipBit(file, offset)
			s.Reopen()
			storetest.WantMention(t, s.Check(t.Context()), "damaged", `"key"`)
			storetest.WantError(t, s.Backup(t.Context(), "/backup"), drey.ErrCorrupt)
			storetest.WantError(t, s.View(func(tx drey.Tx) error { return storetest.ErrorOf(tx.WriteTo(io.Discard)) }), drey.ErrCorrupt)
			tx := s.MustBegin(drey.Write)
			storetest.Put(t, tx, "copied=half")
			_, _ = storetest.ReadAll(tx.Root(), key)
			storetest.WantError(t, tx.Commit(), drey.ErrCorrupt)
			s.FlipBit(file, offset)
			s.Reopen()
		}
		storetest.WantMissing(t, s, "copied")
	})
}

func TestHugeValueIsNeverSilentlyMissing(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	storetest.Put(t, s, "a=1 z=22")
	s.PutStaged("key", huge)
	wantRefusal := func(err error) {
		t.Helper()
		storetest.WantError(t, err, drey.ErrValueSize)
		storetest.WantMention(t, err, "Reader")
	}
	for _, change := range []func(){func() {}, s.MustCompact} {
		change()
		wantRefusal(storetest.ErrorOf(s.Get(key)))
		s.MustUpdate(func(tx drey.Tx) { // so none of this sticks
			wantRefusal(storetest.ErrorOf(tx.Get(key)))
			storetest.WantMention(t, tx.Put(key, huge), "1 GiB", "Stage")
			storetest.WantEqual(t, "Has", storetest.Need(tx.Has(key))(t), true)
			storetest.WantEqual(t, "Keys", storetest.CountKeys(tx.Root()), 3)
			storetest.WantEqual(t, "Count", storetest.Need(tx.Count(storetest.All))(t), 3)
			storetest.WantAtLeast(t, "Estimate", storetest.Need(tx.Estimate(storetest.All))(t).Bytes, int64(len(huge)))
			var sizes []int64
			for c := tx.Cursor(storetest.All); c.Next(); {
				sizes = append(sizes, c.ValueSize())
			}
			storetest.WantEqual(t, "sizes", slices.Equal(sizes, []int64{1, int64(len(huge)), 2}), true)
		})
		for _, walk := range []func(drey.Tx){
			func(tx drey.Tx) { storetest.WantRows(t, tx.Scan(storetest.All), "a=1") },
			func(tx drey.Tx) { storetest.WantRows(t, tx.Backward(storetest.All), "z=22") },
			func(tx drey.Tx) {
				c := tx.Cursor(storetest.All)
				storetest.WantEqual(t, "a move, a value and a move", c.Seek(key) && c.Value() == nil && !c.Next(), true)
			},
		} {
			err := s.View(func(tx drey.Tx) error { walk(tx); return nil })
			wantRefusal(err)
			storetest.WantMention(t, err, `"key"`)
		}
	}
}

func TestWatcherIsToldOfAHugeValueAndGoesOn(t *testing.T) {
	t.Parallel()
	for _, spills := range []bool{false, true} {
		s := open(t, drey.Options{})
		w := storetest.Need(s.Watch(storetest.Between("a", "z")))(t)
		staged := storetest.Stage(t, s.DB, huge)
		s.MustUpdate(func(tx drey.Tx) {
			storetest.Must(t, tx.PutStaged(key, staged))
			if spills {
				s.Spill(tx)
			}
		})
		s.PutStaged("next", mixed(2, whole))
		change, err := w.Next(t.Context())
		storetest.WantError(t, err, drey.ErrValueSize)
		if change.Kind != drey.KeyPut || string(change.Key) != "key" || change.Value != nil || !change.Last {
			t.Fatalf("got %+v", change)
		}
		storetest.WantEqual(t, "the next value", string(storetest.Need(w.Next(t.Context()))(t).Value), string(mixed(2, whole)))
	}
}

// allocatedBy is only for a test that is not parallel.
func allocatedBy(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// This has the real sizes of pieces and pages, on the real disk.
func TestMemoryDoesNotGrowWithTheValue(t *testing.T) {
	if lend.CheckedByDefault {
		t.Skip("the race detector empties pools")
	}
	const size, slack = 34 << 20, 3 << 20 // an index of two pages
	value := bytes.Repeat(mixed(1, 100_003), size/100_003+1)[:size]
	for _, options := range []drey.Options{{}, {Compression: drey.FastCompression, EncryptionKey: storetest.SecretKey}} {
		s := storetest.OnDisk(t, options)
		storetest.WantAtMost(t, "bytes allocated to put", allocatedBy(func() { s.PutStaged("key", value) }), slack)
		storetest.WantAtMost(t, "bytes allocated to read and dump", allocatedBy(func() {
			s.MustView(func(tx drey.Tx) {
				sum := crc32.NewIEEE()
				storetest.WantEqual(t, "bytes read", storetest.Need(io.Copy(sum, storetest.Need(tx.Reader(key))(t)))(t), size)
				storetest.WantEqual(t, "their sum", sum.Sum32(), crc32.ChecksumIEEE(value))
				storetest.Need(tx.WriteTo(io.Discard))(t)
			})
		}), slack)
		storetest.WantAtMost(t, "bytes allocated by Get", allocatedBy(func() {
			storetest.WantEqual(t, "the value is right", bytes.Equal(storetest.Need(s.Get(key))(t), value), true)
		}), size+slack)
	}
}
