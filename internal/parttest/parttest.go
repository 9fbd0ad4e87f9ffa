// Package parttest gives the tests of a store's parts a set of files on a
// simulated disk, and rows to put in it, with no engine.
package parttest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// Path is the folder that [Open] uses.
const Path = "/store"

// Sizes makes a few kilobytes fill tables and value files.
var Sizes = tree.Sizes{
	Table:         table.Limits{BlockBytes: 128, Rows: 1024, TableBytes: 16 << 10, BufferBytes: 1024},
	MemtableBytes: 8192, LargeValueBytes: 100, ValueFileBytes: 16 << 10, StepBytes: 16 << 10,
}

// Log discards what it is given.
var Log = slog.New(slog.DiscardHandler)

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError ends the test unless err is target, and says each of words.
func WantError(t *testing.T, err, target error, words ...string) {
	t.Helper()
	if !errors.Is(err, target) || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got the error %v, want %v with %q", err, target, words)
	}
}

// Equal ends the test unless got, which is described by what, equals want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// At returns the location of a folder on a disk.
func At(disk *faulty.Disk, path string) version.Location {
	return version.Location{FS: disk, Path: path, Limits: files.Limits{Descriptors: 8, CacheBytes: 64 << 10}}
}

// Store is a set of files, and stands in for its readers.
type Store struct {
	*version.Set
	Disk *faulty.Disk
	// Pins is the versions that readers hold.
	Pins []uint64
	// OnPublish, if set, is shown each new version.
	OnPublish func()

	t      *testing.T
	closed sync.Once
}

// New returns an empty store on a new disk.
func New(t *testing.T) *Store {
	t.Helper()
	return Open(t, faulty.New(faulty.Options{}))
}

// Open returns the store at [Path], ready for writing.
func Open(t *testing.T, disk *faulty.Disk) *Store {
	t.Helper()
	s, err := Load(t, disk, Path)
	Must(t, err)
	Must(t, s.Prepare())
	return s
}

// Load opens or creates a store, and does not prepare it. It is closed when the
// test ends.
func Load(t *testing.T, disk *faulty.Disk, path string) (*Store, error) {
	folder, err := version.Lock(At(disk, path), version.Create)
	if err != nil {
		return nil, err
	}
	s := &Store{Disk: disk, t: t}
	s.Set, err = version.Load(folder, s, Log)
	if err != nil {
		folder.Dir.Close()
		return nil, err
	}
	t.Cleanup(s.Close)
	return s, nil
}

// Close closes the store, unless that has been done.
func (s *Store) Close() { s.closed.Do(s.Set.Close) }

// Publish implements version.Readers.
func (s *Store) Publish(*version.Version, version.Cause) {
	if s.OnPublish != nil {
		s.OnPublish()
	}
}

// Pinned implements version.Readers.
func (s *Store) Pinned(yield func(uint64) bool) { slices.Values(s.Pins)(yield) }

// Changed implements version.Readers.
func (s *Store) Changed() {}

// Files returns the paths of the store's files of one kind, oldest first.
func (s *Store) Files(kind files.Kind) []string {
	s.t.Helper()
	names, err := s.Disk.List(s.Dir.Path)
	Must(s.t, err)
	var paths []string
	for _, name := range names {
		if strings.HasSuffix(name, "."+string(kind)) {
			paths = append(paths, s.Dir.Join(name))
		}
	}
	return paths
}

// Damage flips a bit where text first occurs in a file.
func (s *Store) Damage(path, text string) {
	s.t.Helper()
	data, err := s.Disk.ReadFile(path)
	Must(s.t, err)
	at := bytes.Index(data, []byte(text))
	if at < 0 {
		s.t.Fatalf("%s does not hold %q", path, text)
	}
	Must(s.t, s.Disk.FlipBit(path, 8*int64(at)))
}

// SameFiles reports whether a folder holds the same bytes on two disks.
func SameFiles(t *testing.T, a, b *faulty.Disk, path string) bool {
	t.Helper()
	read := func(disk *faulty.Disk) map[string]string {
		names, err := disk.List(path)
		Must(t, err)
		all := map[string]string{}
		for _, name := range names {
			data, err := disk.ReadFile(path + "/" + name)
			Must(t, err)
			all[name] = string(data)
		}
		return all
	}
	return maps.Equal(read(a), read(b))
}

// FailAll makes every step of one kind fail, until the hook is replaced.
func FailAll(disk *faulty.Disk, kind faulty.Kind, err error) {
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	})
}

// DoubtNextManifest makes the sync of a folder that follows the next rename fail.
// The rename itself is made, and may or may not outlast a power cut.
func DoubtNextManifest(disk *faulty.Disk, err error) {
	renamed := false
	disk.SetHook(func(op faulty.Op) error {
		renamed = renamed || op.Kind == faulty.Rename
		if !renamed || op.Kind != faulty.SyncDir {
			return nil
		}
		disk.SetHook(nil)
		return err
	})
}

// Crashes returns several outcomes of a power cut now. The first loses all that
// is unsynced, and the second keeps it all.
func Crashes(disk *faulty.Disk) []*faulty.Disk {
	return []*faulty.Disk{disk.CrashImage(0), disk.CrashImage(1), disk.CrashImage(2), disk.CrashImage(3)}
}

// CrashesDuring runs work, and returns the [Crashes] before each of its steps
// that changes the disk.
func CrashesDuring(disk *faulty.Disk, work func()) (images []*faulty.Disk) {
	changes := []faulty.Kind{faulty.Create, faulty.Remove, faulty.Rename, faulty.Link, faulty.Sync, faulty.SyncDir}
	disk.SetHook(func(op faulty.Op) error {
		if slices.Contains(changes, op.Kind) {
			images = append(images, Crashes(disk)...)
		}
		return nil
	})
	defer disk.SetHook(nil)
	work()
	return images
}
