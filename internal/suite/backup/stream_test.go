package backup

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

func streamStore(t *testing.T, seed uint64, commits int) *drey.DB {
	t.Helper()
	db := backupOpen(t, "", drey.Options{InMemory: true})
	backupChurn(t, db, seed, commits)
	return db
}

func TestStreamReplacesEverything(t *testing.T) {
	source := streamStore(t, 1, 100)
	storetest.Must(t, source.Update(func(tx drey.Tx) error {
		longest := bytes.Repeat([]byte{0xFF}, 65535)
		b := storetest.Need(tx.CreateBucket(string(longest)))(t)
		for range 300 { // past the bucket numbers of one byte
			b = storetest.Need(b.CreateBucket("deeper"))(t)
		}
		return errors.Join(storetest.ErrorOf(tx.CreateBucket("empty")), b.SetSequence(math.MaxUint64),
			b.Put(longest, storetest.Noise(1, 300<<10)), b.Put([]byte{0}, nil), b.Expire([]byte{0}, time.Unix(1<<60, 0)))
	}))
	stream, want := storetest.Dump(t, source), backupRead(t, source)
	for name, opts := range backupVariants {
		t.Run(name, func(t *testing.T) {
			on := backupOn(backupDisk(t))
			db := backupOpen(t, "/store", opts, on)
			backupChurn(t, db, 2, 60)
			storetest.Must(t, storetest.Restore(db, stream))
			backupWantState(t, db, want)
			storetest.WantEqual(t, "the stream is the same", bytes.Equal(storetest.Dump(t, db), stream), true)
			storetest.Must(t, errors.Join(db.Compact(t.Context()), db.Close()))
			backupWantStore(t, "/store", opts, want, on)
		})
	}
}

func TestStreamOfASmallStoreSurvivesAKill(t *testing.T) {
	disk := backupDisk(t)
	source, db := streamStore(t, 1, 0), backupOpen(t, "/store", drey.Options{}, backupOn(disk))
	backupChurn(t, db, 2, 30)
	for range 2 { // first of an empty store
		storetest.Must(t, storetest.Restore(db, storetest.Dump(t, source)))
		backupWantStore(t, "/store", drey.Options{}, backupRead(t, source), backupOn(disk.CrashImage(0)))
		storetest.PutNumbered(t, source, 3, 500)
	}
}

func TestStreamHasTheTransactionsOwnWrites(t *testing.T) {
	source, db := streamStore(t, 1, 30), streamStore(t, 2, 0)
	tx := storetest.Need(source.Begin(drey.Write))(t)
	defer tx.Rollback()
	storetest.PutNumbered(t, storetest.Need(tx.CreateBucket("spilled"))(t), 1000, 50)
	storetest.Must(t, tx.DeleteBucket("1"))
	var out bytes.Buffer
	storetest.Need(tx.WriteTo(&out))(t)
	storetest.Must(t, storetest.Restore(db, out.Bytes()))
	backupWantState(t, db, storetest.StateOf(t, tx))
}

func TestStreamThatIsCutOrAlteredChangesNothing(t *testing.T) {
	stream := storetest.Dump(t, streamStore(t, 1, 300))
	storetest.WantAtLeast(t, "bytes in the stream", len(stream), 96<<10)
	disk := backupDisk(t)
	db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
	backupChurn(t, db, 2, 20)
	storetest.Must(t, db.Compact(t.Context()))
	want, files := backupRead(t, db), storetest.Need(disk.List("/store"))(t)
	bad := [][]byte{slices.Concat(stream, stream), stream[:len(stream)-1], stream[:len(stream)-12]}
	for at := 0; at < len(stream); at += 1 + at/2 {
		altered := slices.Clone(stream)
		altered[at] ^= 4
		bad = append(bad, stream[:at], altered)
	}
	for _, data := range bad {
		_ = db.Update(func(tx drey.Tx) error {
			storetest.WantError(t, tx.Restore(bytes.NewReader(data)), drey.ErrCorrupt)
			return nil // as a careless caller might
		})
		backupWantState(t, db, want)
	}
	storetest.Need(storetest.Step(db))(t)
	storetest.WantEqual(t, "files", strings.Join(storetest.Need(disk.List("/store"))(t), " "), strings.Join(files, " "))
}

type streamFunc func([]byte) (int, error)

func (f streamFunc) Read(b []byte) (int, error)  { return f(b) }
func (f streamFunc) Write(b []byte) (int, error) { return f(b) }

func TestStreamFailuresStickOnlyIfTheyMust(t *testing.T) {
	db := streamStore(t, 1, 200)
	stream, want := storetest.Dump(t, db), backupRead(t, db)
	half := func(rest io.Reader) io.Reader { return io.MultiReader(bytes.NewReader(stream[:70<<10]), rest) }
	tx := storetest.Need(db.Begin(drey.Write))(t)
	storetest.WantError(t, storetest.ErrorOf(tx.WriteTo(streamFunc(func([]byte) (int, error) { return 0, storetest.ErrGiveUp }))), storetest.ErrGiveUp)
	storetest.WantError(t, tx.Restore(strings.NewReader("this is no stream of any store")), drey.ErrCorrupt)
	storetest.Must(t, tx.Err())
	storetest.WantError(t, tx.Restore(half(iotest.ErrReader(storetest.ErrGiveUp))), storetest.ErrGiveUp)
	storetest.WantError(t, tx.Commit(), storetest.ErrGiveUp)
	storetest.WantError(t, tx.Restore(bytes.NewReader(stream)), drey.ErrTxDone)
	storetest.WantError(t, storetest.ErrorOf(tx.WriteTo(io.Discard)), drey.ErrTxDone)

	storetest.WantMention(t, db.Update(func(tx drey.Tx) error {
		defer func() { _ = recover() }()
		return tx.Restore(half(streamFunc(func([]byte) (int, error) { panic(storetest.ErrGiveUp) })))
	}), "panic")
	storetest.WantError(t, db.View(func(tx drey.Tx) error { return tx.Restore(bytes.NewReader(stream)) }), drey.ErrReadOnly)
	backupWantState(t, db, want)
}

func TestStreamOfDamageIsNeverWhole(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		disk := backupDisk(t)
		db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
		storetest.PutNumbered(t, db, 10, 4000)
		storetest.Must(t, db.Compact(t.Context()))
		backupRead(t, db) // so that an ordinary read would verify nothing again
		storetest.Must(t, disk.FlipBit(backupNames(t, disk, "/store", suffix)[0], 800))
		var out bytes.Buffer
		storetest.WantError(t, db.View(func(tx drey.Tx) error {
			storetest.WantError(t, storetest.ErrorOf(tx.WriteTo(&out)), drey.ErrCorrupt)
			return nil
		}), drey.ErrCorrupt)
		storetest.WantError(t, storetest.Restore(streamStore(t, 0, 0), out.Bytes()), drey.ErrCorrupt)
	}
}

func TestStreamLeavesOutWhatHasLapsed(t *testing.T) {
	var c storetest.Clock
	opts := drey.Options{InMemory: true, Now: c.Now}
	source, db := backupOpen(t, "", opts), backupOpen(t, "", opts)
	storetest.Must(t, source.Update(func(tx drey.Tx) error {
		return errors.Join(tx.PutTTL([]byte("gone at the dump"), nil, time.Minute),
			tx.PutTTL([]byte("gone at the restore"), storetest.Noise(1, 500), time.Hour), tx.PutTTL([]byte("kept"), storetest.Noise(2, 500), 2*time.Hour))
	}))
	c.Advance(time.Minute)
	stream := storetest.Dump(t, source)
	storetest.WantEqual(t, "the lapsed key is in the stream", bytes.Contains(stream, []byte("at the dump")), false)
	c.Advance(time.Hour)
	storetest.Must(t, storetest.Restore(db, stream))
	storetest.WantEqual(t, "keys and buckets", len(backupRead(t, db)), 2)
	backupWantState(t, db, backupRead(t, source))
}

func TestStreamRestoreEndsOldHandlesAndTellsWatchers(t *testing.T) {
	for _, rows := range []int{1, 2000} { // through the log, and spilled
		db := backupOpen(t, "", drey.Options{InMemory: true}, func(c *engine.Config) { c.BacklogBytes = 8 << 20 })
		storetest.Must(t, db.Update(func(tx drey.Tx) error {
			storetest.PutNumbered(t, storetest.Need(tx.CreateBucket("b"))(t), rows, 10)
			return tx.Put([]byte("a"), nil)
		}))
		stream := storetest.Dump(t, db)
		root, child := storetest.Need(db.Watch(storetest.All))(t), storetest.Need(db.Watch(storetest.All, "b"))(t)
		storetest.Must(t, db.Update(func(tx drey.Tx) error {
			old := storetest.Need(tx.Bucket("b"))(t)
			storetest.Must(t, tx.Restore(bytes.NewReader(stream)))
			storetest.WantError(t, storetest.ErrorOf(old.Get(storetest.Numbered(0))), drey.ErrBucketNotFound)
			storetest.WantNumbered(t, storetest.Need(tx.Bucket("b"))(t), rows, 10)
			return nil
		}))
		ofRoot, ofChild := storetest.Pending(t, root), storetest.Pending(t, child)
		storetest.WantEqual(t, "changes", [2]int{len(ofRoot), len(ofChild)}, [2]int{2, 1 + rows})
		storetest.WantEqual(t, "first changes", [2]drey.ChangeKind{ofRoot[0].Kind, ofChild[0].Kind}, [2]drey.ChangeKind{drey.RangeDeleted, drey.BucketDeleted})
	}
}

func TestStreamCountsAsAReadOfEverything(t *testing.T) {
	db := streamStore(t, 1, 5)
	tx := storetest.Need(db.Begin(drey.Optimistic))(t)
	storetest.Need(tx.WriteTo(io.Discard))(t)
	storetest.Put(t, tx, "dumped=yes")
	storetest.Put(t, db, "meanwhile=1")
	storetest.WantError(t, tx.Commit(), drey.ErrConflict)
}

func TestStreamReaderThatWaitsStallsNoCommit(t *testing.T) {
	source, db := streamStore(t, 1, 0), streamStore(t, 2, 5)
	storetest.Must(t, source.Put([]byte("large"), storetest.Noise(1, 200<<10)))
	stream := storetest.Dump(t, source)
	meanwhile := streamFunc(func([]byte) (int, error) {
		storetest.Must(t, storetest.Receive(t, storetest.InBackground(func() error { return db.Put([]byte("other"), storetest.Noise(2, 1000)) })))
		return 0, io.EOF
	})
	storetest.Must(t, db.Optimistic(func(tx drey.Tx) error {
		return tx.Restore(io.MultiReader(bytes.NewReader(stream[:100<<10]), meanwhile, bytes.NewReader(stream[100<<10:])))
	}))
	backupWantState(t, db, backupRead(t, source))
}
