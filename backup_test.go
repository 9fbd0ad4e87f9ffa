package drey_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// backupVariants is the options that change what is in the files.
var backupVariants = map[string]drey.Options{
	"plain":      {NoSync: true},
	"compressed": {NoSync: true, Compression: drey.FastCompression},
	"encrypted":  {NoSync: true, EncryptionKey: secretKey},
}

// backupOpen opens a store in which a few rows make many files. It does
// background work only when stepped, unless tune says otherwise.
func backupOpen(t *testing.T, dir string, opts drey.Options, tune ...func(*engine.Config)) *drey.DB {
	t.Helper()
	db := need(drey.OpenTuned(dir, &opts, func(c *engine.Config) {
		c.Table.BlockBytes, c.Table.Rows, c.Table.TableBytes, c.Table.BufferBytes = 256, 256, 16<<10, 1024
		c.MemtableBytes, c.LargeValueBytes, c.ValueFileBytes, c.StepBytes = 32<<10, 100, 16<<10, 16<<10
		c.BatchBytes, c.SpillBytes, c.RideBytes, c.PointedBytes = 8<<10, 16<<10, 400, 32<<10
		c.Manual = true
		for _, change := range tune {
			change(c)
		}
	}))(t)
	t.Cleanup(func() { db.Close() })
	return db
}

func backupOn(disk vfs.FS) func(*engine.Config) { return func(c *engine.Config) { c.FS = disk } }

// A backupPlace is a key in a bucket, or with no key the bucket itself.
type backupPlace struct{ bucket, key string }

// backupState has each key's expiry and value, and each bucket's sequence.
type backupState map[backupPlace]string

func backupRead(t *testing.T, db *drey.DB) (state backupState) {
	t.Helper()
	must(t, db.View(func(tx drey.Tx) error {
		state = backupReadTx(t, tx)
		return nil
	}))
	return state
}

func backupReadTx(t *testing.T, tx drey.Tx) backupState {
	t.Helper()
	state := backupState{}
	var walk func(b drey.Bucket, path []string)
	walk = func(b drey.Bucket, path []string) {
		name := strings.Join(path, "/")
		state[backupPlace{bucket: name}] = fmt.Sprint(need(b.Sequence())(t))
		for key, value := range b.Scan(everything) {
			state[backupPlace{name, string(key)}] = fmt.Sprint(need(b.Expiry(key))(t).UnixMilli(), " ", string(value))
		}
		for _, child := range childNames(b) {
			walk(need(b.Bucket(child))(t), append(slices.Clip(path), child))
		}
	}
	walk(tx.Root(), nil)
	return state
}

// differences returns the places where two states disagree.
func (s backupState) differences(other backupState) (places []backupPlace) {
	all := maps.Clone(s)
	maps.Copy(all, other)
	for place := range all {
		if s[place] != other[place] {
			places = append(places, place)
		}
	}
	return places
}

func backupWantState(t *testing.T, db *drey.DB, want backupState) {
	t.Helper()
	must(t, db.Check(t.Context()))
	if wrong := backupRead(t, db).differences(want); len(wrong) > 0 {
		t.Fatalf("%d of %d places differ, such as %.60q", len(wrong), len(want), wrong[0])
	}
}

// backupWantStore opens a store as it lies, and compares it.
func backupWantStore(t *testing.T, dir string, opts drey.Options, want backupState, tune ...func(*engine.Config)) {
	t.Helper()
	opts.ReadOnly = true
	db := backupOpen(t, dir, opts, tune...)
	backupWantState(t, db, want)
	must(t, db.Close())
}

// backupChurn makes commits of every kind, in nested buckets.
func backupChurn(t *testing.T, db *drey.DB, seed uint64, commits int) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	for range commits {
		must(t, db.Update(func(tx drey.Tx) error {
			b := tx.Root()
			for range random.IntN(3) {
				b = need(b.CreateBucket(strconv.Itoa(random.IntN(3))))(t)
			}
			for range 1 + random.IntN(30) {
				must(t, backupChange(b, random))
			}
			return nil
		}))
		if random.IntN(4) == 0 {
			need(db.Step())(t)
		}
	}
}

func backupChange(b drey.Bucket, random *rand.Rand) error {
	n := random.IntN(300)
	value := append(noise(random.Int(), random.IntN(20)), make([]byte, random.IntN(30))...)
	switch lot := random.IntN(400); {
	case lot < 1:
		return b.DeleteBucket(strconv.Itoa(n % 3))
	case lot < 3:
		return b.DeleteRange(drey.Range{Start: numbered(n), End: numbered(n + 60)})
	case lot < 13:
		return errorOf(b.NextSequence())
	case lot < 60:
		return b.Delete(numbered(n))
	case lot < 80:
		return b.PutTTL(numbered(n), value, time.Hour)
	case lot < 120:
		value = noise(random.Int(), 100+random.IntN(500))
	}
	return b.Put(numbered(n), value)
}

// backupFiles returns the bytes of each file in a folder.
func backupFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, entry := range need(os.ReadDir(dir))(t) {
		files[entry.Name()] = string(need(os.ReadFile(filepath.Join(dir, entry.Name())))(t))
	}
	return files
}

func backupWantUntouched(t *testing.T, dir string, action func()) {
	t.Helper()
	before := backupFiles(t, dir)
	action()
	wantEqual(t, dir+" is untouched", maps.Equal(before, backupFiles(t, dir)), true)
}

func backupDisk(t *testing.T) *faulty.Disk {
	disk := faulty.New(faulty.Options{Windows: true})
	t.Cleanup(func() {
		if usage := disk.Usage(); usage.OpenFiles+usage.Mappings+usage.Locks > 0 {
			t.Errorf("left open: %+v", usage)
		}
	})
	return disk
}

func TestBackupFollowsTheStore(t *testing.T) {
	for name, opts := range backupVariants {
		t.Run(name, func(t *testing.T) {
			on := backupOn(backupDisk(t))
			db := backupOpen(t, "/store", opts, on)
			for round := range uint64(8) { // the first is of an empty store
				before := db.Stats()
				must(t, errors.Join(db.Backup(t.Context(), "/backup"), db.Checkpoint("/checkpoint")))
				wantEqual(t, "flushes", db.Stats().Flushes, before.Flushes)
				want := backupRead(t, db)
				backupChurn(t, db, round, 40)
				backupWantStore(t, "/backup", opts, want, on)
				backupWantStore(t, "/checkpoint", opts, want, on)
			}
		})
	}
}

func TestBackupAndCheckpointLiveOnTheirOwn(t *testing.T) {
	on, opts := backupOn(backupDisk(t)), backupVariants["encrypted"]
	stores := []*drey.DB{backupOpen(t, "/store", opts, on)}
	backupChurn(t, stores[0], 1, 60)
	must(t, errors.Join(stores[0].Backup(t.Context(), "/backup"), stores[0].Checkpoint("/checkpoint")))
	wantError(t, errorOf(drey.OpenTuned("/backup", nil, on)), drey.ErrWrongKey)
	stores = append(stores, backupOpen(t, "/backup", opts, on), backupOpen(t, "/checkpoint", opts, on))
	for i, db := range stores {
		other := stores[(i+1)%len(stores)]
		want := backupRead(t, other)
		backupChurn(t, db, uint64(10+i), 40)
		must(t, errors.Join(db.Compact(t.Context()), db.Check(t.Context())))
		backupWantState(t, other, want)
	}
}

// backupCount counts the bytes that action writes below a folder.
func backupCount(disk *faulty.Disk, dir string, action func()) (written int64) {
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Write && strings.Contains(op.Path, dir) {
			written += op.Length
		}
		return nil
	})
	defer disk.SetHook(nil)
	action()
	return written
}

func TestBackupAfterASmallChangeCopiesLittle(t *testing.T) {
	for _, valueBytes := range []int{100, 8000} {
		disk := backupDisk(t)
		db := need(drey.OpenTuned("/store", nil, func(c *engine.Config) { c.FS, c.Manual = disk, true }))(t)
		count := (4 << 20) / valueBytes
		must(t, db.Update(func(tx drey.Tx) error { putNumbered(t, tx, count, valueBytes); return nil }))
		must(t, db.Compact(t.Context()))
		first := backupCount(disk, "backup", func() { must(t, db.Backup(t.Context(), "/backup")) })
		for i := 0; i < count; i += 100 {
			must(t, db.Put(numbered(i), noise(-i, valueBytes)))
		}
		must(t, db.Close())
		db = need(drey.OpenTuned("/store", &drey.Options{ReadOnly: true}, backupOn(disk)))(t)
		second := backupCount(disk, "backup", func() { must(t, db.Backup(t.Context(), "/backup")) })
		linked := backupCount(disk, "checkpoint", func() { must(t, db.Checkpoint("/checkpoint")) })
		t.Logf("values of %d bytes: %d written, then %d, and %d for a checkpoint", valueBytes, first, second, linked)
		wantAtLeast(t, "bytes of the first backup", first, 4<<20)
		wantAtMost(t, "bytes of the second backup", second, first/30)
		wantAtMost(t, "bytes of a checkpoint", linked, first/1000)
		backupWantStore(t, "/backup", drey.Options{}, backupRead(t, db), backupOn(disk))
		must(t, db.Close())
	}
}

// backupWriter has commit n write n, at varying length, under the same keys.
func backupWriter(db *drey.DB, last *atomic.Int64, stop *atomic.Bool) error {
	for n := int64(1); !stop.Load(); n++ {
		if err := db.Update(func(tx drey.Tx) (err error) {
			for i := range 20 {
				err = errors.Join(err, tx.Put(numbered(i), fmt.Appendf(nil, "%0*d", 1+i*i*int(n%3), n)))
			}
			return err
		}); err != nil {
			return err
		}
		last.Store(n)
	}
	return nil
}

func TestBackupsAreSnapshotsWhileWritersRun(t *testing.T) {
	opts, on := drey.Options{NoSync: true}, backupOn(vfs.NewMemory())
	db := backupOpen(t, "/store", opts, on, func(c *engine.Config) {
		c.Manual, c.FlushAge, c.IdleAge = false, 2*time.Millisecond, time.Millisecond
	})
	var last atomic.Int64
	var stop atomic.Bool
	done := inBackground(func() error { return backupWriter(db, &last, &stop) })
	defer func() { stop.Store(true); must(t, receive(t, done)) }()
	for round, least := 0, int64(0); round < 60; round++ {
		eventually(t, "more commits", func() bool { return last.Load() > least+5 })
		least = last.Load()
		dir := fmt.Sprint("/copy", round%3)
		switch round % 3 {
		case 0:
			must(t, db.Backup(t.Context(), dir))
		case 1:
			must(t, db.Checkpoint(dir))
		default:
			restored := backupOpen(t, dir, opts, on)
			must(t, errors.Join(streamRestore(restored, streamOf(t, db)), restored.Close()))
		}
		copied := backupOpen(t, dir, opts, on)
		n := need(strconv.Atoi(string(need(copied.Get(numbered(0)))(t))))(t)
		wantAtLeast(t, "the commit in "+dir, int64(n), least)
		for i := range 20 {
			wantValue(t, copied, string(numbered(i)), fmt.Sprintf("%0*d", 1+i*i*(n%3), n))
		}
		must(t, errors.Join(copied.Check(t.Context()), copied.Close()))
	}
}

func TestBackupNeitherWaitsForWritersNorStallsThem(t *testing.T) {
	disk := backupDisk(t)
	db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
	backupChurn(t, db, 1, 60)
	want := backupRead(t, db)
	tx := need(db.Begin(drey.Write))(t)
	defer tx.Rollback()
	must(t, tx.Put([]byte("uncommitted"), noise(1, 1000)))
	stuck, resume := make(chan error), make(chan struct{})
	var once atomic.Bool
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Write && strings.Contains(op.Path, "backup") && strings.HasSuffix(op.Path, ".table") && !once.Swap(true) {
			close(stuck)
			<-resume
		}
		return nil
	})
	done := inBackground(func() error { return db.Backup(t.Context(), "/backup") })
	must(t, receive(t, stuck))
	must(t, tx.Commit())
	backupChurn(t, db, 2, 40)
	must(t, db.Compact(t.Context())) // which drops every file that is yet to be copied
	wantError(t, db.Backup(t.Context(), "/backup"), drey.ErrLocked)
	close(resume)
	must(t, receive(t, done))
	backupWantStore(t, "/backup", drey.Options{}, want, backupOn(disk))
}

func TestBackupOfAStoreInMemoryIsOnDisk(t *testing.T) {
	db := backupOpen(t, "", drey.Options{InMemory: true})
	backupChurn(t, db, 1, 30)
	for _, save := range []func(string) error{db.Checkpoint, func(dir string) error { return db.Backup(t.Context(), dir) }} {
		dir := filepath.Join(t.TempDir(), "new", "folder")
		must(t, save(dir))
		backupWantStore(t, dir, drey.Options{}, backupRead(t, db))
	}
}

func TestBackupRefusesAFolderAndLeavesItUntouched(t *testing.T) {
	dir, opts := t.TempDir(), drey.Options{}
	at := func(name string) string { return filepath.Join(dir, name) }
	db, other := backupOpen(t, at("store"), opts), backupOpen(t, at("other"), opts)
	put(t, db, "a=1")
	for _, name := range []string{"open", "written", "read", "headless"} {
		must(t, db.Backup(t.Context(), at(name)))
	}
	backupOpen(t, at("open"), drey.Options{ReadOnly: true})
	written := backupOpen(t, at("written"), opts)
	put(t, written, "b=2")
	must(t, errors.Join(written.Close(), other.Backup(t.Context(), at("others")), other.Close(),
		os.Remove(filepath.Join(at("headless"), "drey.manifest")),
		os.Mkdir(at("papers"), 0o777), os.WriteFile(filepath.Join(at("papers"), "thesis"), []byte("x"), 0o666)))
	for name, why := range map[string]string{
		"store": "the store itself", "open": "locked", "written": "written to since", "other": "in its own right",
		"others": "another store", "papers": "thesis", "headless": "missing",
	} {
		backupWantUntouched(t, at(name), func() {
			wantMention(t, db.Backup(t.Context(), at(name)), why)
			wantMention(t, db.Checkpoint(at(name)), why)
		})
	}
	wantMention(t, db.Backup(t.Context(), ""), "empty")
	wantError(t, db.Backup(ended(), at("never")), context.Canceled)

	read := backupOpen(t, at("read"), opts) // which may write, and commits nothing
	must(t, errors.Join(read.Compact(t.Context()), read.Close(), db.Backup(t.Context(), at("read")), db.Close()))
	wantError(t, db.Backup(t.Context(), at("never")), drey.ErrClosed)
	wantError(t, errorOf(os.Stat(at("never"))), os.ErrNotExist)
}

func TestBackupAfterRekey(t *testing.T) {
	dir, target := t.TempDir(), t.TempDir()
	db := backupOpen(t, dir, drey.Options{EncryptionKey: secretKey})
	put(t, db, "a=1")
	must(t, errors.Join(db.Backup(t.Context(), target), db.Close(), drey.Rekey(dir, secretKey, otherKey)))
	opts := drey.Options{EncryptionKey: otherKey}
	db = backupOpen(t, dir, opts)
	put(t, db, "b=2")
	backupWantUntouched(t, target, func() {
		err := db.Backup(t.Context(), target)
		wantError(t, err, drey.ErrWrongKey)
		wantMention(t, err, "rekey it too")
	})
	must(t, drey.Rekey(target, secretKey, otherKey))
	must(t, db.Backup(t.Context(), target))
	backupWantStore(t, target, opts, backupRead(t, db))
}

// backupNames returns the paths of a folder's files that end in one of the suffixes.
func backupNames(t *testing.T, disk vfs.FS, dir string, suffixes ...string) (paths []string) {
	t.Helper()
	for _, name := range need(disk.List(dir))(t) {
		if slices.Contains(suffixes, filepath.Ext(name)) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	wantAtLeast(t, fmt.Sprint("files like ", suffixes), len(paths), 1)
	return paths
}

func TestBackupOfDamageKeepsTheLastGoodOne(t *testing.T) {
	for _, suffix := range []string{".table", ".values"} {
		disk := backupDisk(t)
		db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
		put(t, db, "a=1")
		must(t, db.Backup(t.Context(), "/backup"))
		want, names := backupRead(t, db), need(disk.List("/backup"))(t)
		putNumbered(t, db, 50, 200)
		must(t, db.Compact(t.Context()))
		must(t, disk.FlipBit(backupNames(t, disk, "/store", suffix)[0], 80))
		wantError(t, db.Backup(t.Context(), "/backup"), drey.ErrCorrupt)
		backupWantStore(t, "/backup", drey.Options{}, want, backupOn(disk))
		wantEqual(t, "files", fmt.Sprint(need(disk.List("/backup"))(t)), fmt.Sprint(names))
	}
}

func TestBackupReplacesFilesThatWereLostOrCut(t *testing.T) {
	disk := backupDisk(t)
	db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
	backupChurn(t, db, 1, 60)
	must(t, db.Backup(t.Context(), "/backup"))
	must(t, errors.Join(disk.RemoveFile(backupNames(t, disk, "/backup", ".table")[0]),
		disk.TruncateFile(backupNames(t, disk, "/backup", ".values")[0], 1), disk.WriteFile("/backup/notes.txt", []byte("mine"))))
	must(t, db.Backup(t.Context(), "/backup"))
	backupWantStore(t, "/backup", drey.Options{}, backupRead(t, db), backupOn(disk))
	wantEqual(t, "a file of the user's", string(need(disk.ReadFile("/backup/notes.txt"))(t)), "mine")
}

func TestCheckpointCopiesWhereItCannotLink(t *testing.T) {
	disk := backupDisk(t)
	db := backupOpen(t, "/store", drey.Options{}, backupOn(disk))
	backupChurn(t, db, 1, 60)
	refused := 0
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind != faulty.Link {
			return nil
		}
		refused++
		return errors.ErrUnsupported
	})
	must(t, db.Checkpoint("/checkpoint"))
	wantAtLeast(t, "links", refused, 1)
	backupWantStore(t, "/checkpoint", drey.Options{}, backupRead(t, db), backupOn(disk))
}
