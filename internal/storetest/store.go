package storetest

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/vfs"
)

// Tuning changes what users cannot.
type Tuning = func(*engine.Config)

// Manual is a Tuning that leaves all background work to Step.
func Manual(c *engine.Config) { c.Manual, c.FlushAge, c.IdleAge = true, 0, 0 }

// Store is a store under test. When the test ends it must pass Check, close
// without an error, and leave no file open.
type Store struct {
	*drey.DB
	T       StoreTester
	Dir     string
	Disk    *enginetest.Disk // nil on the real disk
	Clock   Clock
	Options drey.Options // for the next open, like Tunings
	Tunings []Tuning
	// Damaged is set by a test that has spoiled the files, to waive the Check.
	Damaged bool
}

// StoreTester is a Tester that can own a Store.
type StoreTester interface {
	Tester
	Cleanup(func())
	Failed() bool
}

// Tiny opens a tiny store on the memory disk, with no background work.
func Tiny(t StoreTester, options drey.Options, tunings ...Tuning) *Store {
	t.Helper()
	return InMemory(t, options, append([]Tuning{enginetest.Tiny}, tunings...)...)
}

// Busy is a tiny store that flushes and merges in the background, and has
// too few mappings and descriptors for its files.
func Busy(t *testing.T, options drey.Options) *Store {
	return Tiny(t, options, enginetest.Background, func(c *engine.Config) { c.Files.Mappings, c.Files.Descriptors = 6, 2 })
}

// InMemory opens a store of the usual sizes on the memory disk.
func InMemory(t StoreTester, options drey.Options, tunings ...Tuning) *Store {
	t.Helper()
	return On(t, vfs.NewMemory(), options, tunings...)
}

// On opens a store of the usual sizes on a simulated disk.
func On(t StoreTester, disk vfs.FS, options drey.Options, tunings ...Tuning) *Store {
	t.Helper()
	s := &Store{T: t, Dir: "/store", Disk: &enginetest.Disk{FS: disk}, Options: options, Tunings: tunings}
	return s.start()
}

// OnDisk opens a store of the usual sizes in a real folder.
func OnDisk(t *testing.T, options drey.Options) *Store {
	t.Helper()
	return In(t, filepath.Join(TempDir(t), "store"), options)
}

// TempDir is t.TempDir for a store. It skips the test where no store can be in a folder.
func TempDir(t *testing.T) string {
	t.Helper()
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a real folder")
	}
	return t.TempDir()
}

// In opens a store of the usual sizes in the real folder dir.
func In(t *testing.T, dir string, options drey.Options, tunings ...Tuning) *Store {
	t.Helper()
	s := &Store{T: t, Dir: dir, Options: options, Tunings: tunings}
	return s.start()
}

func (s *Store) start() *Store {
	s.T.Helper()
	if s.Options.Now == nil {
		s.Options.Now = s.Clock.Now
	}
	s.Open()
	s.T.Cleanup(s.finish)
	return s
}

func (s *Store) finish() {
	if s.T.Failed() || s.Damaged {
		_ = s.Close()
		return
	}
	err := s.Check(context.Background())
	if errors.Is(err, drey.ErrClosed) {
		s.Reopen()
		err = s.Check(context.Background())
	}
	Must(s.T, errors.Join(err, s.Close()))
	if s.Disk != nil {
		WantEqual(s.T, "files left open", s.Disk.OpenFiles.Load(), 0)
		WantEqual(s.T, "mappings left open", s.Disk.OpenMappings.Load(), 0)
	}
}

// OpenWith opens the same folder again, for the caller to close.
func (s *Store) OpenWith(options drey.Options) (*drey.DB, error) {
	return OpenTuned(s.Dir, &options, s.tune)
}

func (s *Store) tune(c *engine.Config) {
	if s.Disk != nil {
		c.FS = s.Disk
	}
	for _, tune := range s.Tunings {
		tune(c)
	}
}

// Open opens the closed store again, with its Options and Tunings.
func (s *Store) Open() {
	s.T.Helper()
	s.DB = Need(s.OpenWith(s.Options))(s.T)
}

// Reopen closes the store and opens it again.
func (s *Store) Reopen() {
	s.T.Helper()
	Must(s.T, s.Close())
	s.Open()
}

// MustUpdate runs fn in a write transaction that must commit.
func (s *Store) MustUpdate(fn func(drey.Tx)) {
	s.T.Helper()
	Must(s.T, s.Update(func(tx drey.Tx) error { fn(tx); return nil }))
}

// MustView runs fn in a read transaction that must not fail.
func (s *Store) MustView(fn func(drey.Tx)) {
	s.T.Helper()
	Must(s.T, s.View(func(tx drey.Tx) error { fn(tx); return nil }))
}

// MustBegin starts a transaction that ends with the test, if not before.
func (s *Store) MustBegin(mode drey.Mode) drey.Tx {
	s.T.Helper()
	tx := Need(s.Begin(mode))(s.T)
	s.T.Cleanup(tx.Rollback)
	return tx
}

// A Transactor is DB.View, DB.Update or the like.
type Transactor = func(func(drey.Tx) error) error

// WriterFor gives a mix of both ways to write.
func (s *Store) WriterFor(worker int) Transactor {
	if worker%4 == 0 {
		return s.Update
	}
	return s.Optimistic
}

// PutTTL commits the value "1" under a key that expires.
func (s *Store) PutTTL(key string, ttl time.Duration) {
	s.T.Helper()
	s.MustUpdate(func(tx drey.Tx) { Must(s.T, tx.PutTTL([]byte(key), []byte("1"), ttl)) })
}

// PutInBackground runs a Put on a goroutine of its own.
func (s *Store) PutInBackground(key, value string) <-chan error {
	return InBackground(func() error { return s.Put([]byte(key), []byte(value)) })
}

// HoldSyncs makes the store's syncs wait. The channel tells that one does.
func (s *Store) HoldSyncs() (waiting <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	hold := func(string) { arrive(); <-released }
	s.Disk.BeforeSync.Store(&hold)
	release = sync.OnceFunc(func() { close(released) })
	s.T.Cleanup(release)
	return arrived, release
}

// WantRows compares the root bucket with rows given as "a=1 b=2".
func (s *Store) WantRows(want string) {
	s.T.Helper()
	s.MustView(func(tx drey.Tx) { WantRows(s.T, tx.Scan(All), want) })
}

// WantNumbered checks that the root bucket holds just what PutNumbered writes.
func (s *Store) WantNumbered(count, size int) {
	s.T.Helper()
	s.MustView(func(tx drey.Tx) { WantNumbered(s.T, tx.Root(), count, size) })
}

// MustCompact runs a Compact that must succeed.
func (s *Store) MustCompact() {
	s.T.Helper()
	Must(s.T, s.Compact(context.Background()))
}

// Settle does all the background work there is, which must come to an end.
func (s *Store) Settle() {
	s.T.Helper()
	for steps := 0; Need(s.Step())(s.T); steps++ {
		WantAtMost(s.T, "steps of background work", steps, 20_000)
	}
}

// Spill makes a transaction of a tiny store put what it has written in tables.
// Its padding is deletes of keys that no test uses.
func (s *Store) Spill(tx drey.Tx) {
	s.T.Helper()
	for i, before := 0, s.Disk.TablesCreated.Load(); s.Disk.TablesCreated.Load() == before; i++ {
		WantAtMost(s.T, "writes before a spill", i, 10_000)
		Must(s.T, tx.Delete(append([]byte("~padding"), Numbered(i)...)))
	}
}

// LiveMappings makes a store on a simulated disk see, through its mappings, what
// is done to the disk behind its back. Its Disk then counts nothing.
func LiveMappings(disk vfs.FS) Tuning { return func(c *engine.Config) { c.FS = disk } }
