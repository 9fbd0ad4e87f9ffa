// Package files is a store's folder: how its files are named, created, synced
// and read, within bounds on mappings, descriptors and cached bytes.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wire"
)

// ManifestName is the one file that every store has. Each new file takes its
// owner, group and mode.
const ManifestName = "drey.manifest"

// Kind is a kind of file, spelled as the ending of its name.
type Kind string

// The kinds of file besides the manifest.
const (
	Log    Kind = "log"
	Table  Kind = "table"
	Values Kind = "values"
	// Reserve holds space and no data. No manifest names it.
	Reserve Kind = "reserve"
	// ManifestCopy is a manifest that has been replaced, and is kept for a follower.
	ManifestCopy Kind = "manifest"
)

// Ref identifies a file.
type Ref struct {
	Number uint64
	ID     seal.ID
}

// Name returns the file's name. It holds part of the identity, so that files
// with one number, from before a crash or from a copy of the store, differ.
func (r Ref) Name(kind Kind) string { return fmt.Sprintf("%06d-%x.%s", r.Number, r.ID[:4], kind) }

// RefBytes is the least that an encoded Ref takes.
const RefBytes = 1 + len(seal.ID{})

// Encode appends r.
func (r Ref) Encode(e *wire.Encoder) {
	e.Uint(r.Number)
	e.Raw(r.ID[:])
}

// Decode reads what Encode wrote.
func (r *Ref) Decode(d *wire.Decoder) {
	r.Number = d.Uint()
	copy(r.ID[:], d.Raw(len(r.ID)))
}

var ownName = regexp.MustCompile(`^[0-9]{6,20}-[0-9a-f]{8}\.(log|table|values|reserve|manifest)$`)

// IsOwn reports whether name is one that Ref.Name gives.
func IsOwn(name string) bool { return ownName.MatchString(name) }

// Limits bounds what reading a folder may hold.
type Limits struct {
	Mappings    int64
	MappedBytes int64
	Descriptors int
	CacheBytes  int64
	// Trust is how long a verified unit may be read before it is verified
	// again. Zero is a little under a minute.
	Trust time.Duration
	// WholeBytes is the size of the largest value that is held in memory, and PieceBytes
	// that of the pieces which a new value is cut into. Only tests set them: see package blob.
	WholeBytes int64
	PieceBytes int
}

// Dir is a store's folder. Its fields are set once, before any other use, and
// it is then safe for concurrent use.
type Dir struct {
	Folder vfs.Folder
	Path   string // that opened it, which is only for messages
	Key    []byte // nil unless the store is encrypted
	Seed   uint64 // of row.Hash
	Packer *compress.Packer
	Limits Limits
	// OnStop, if set, is told once when a failed sync stops the folder.
	OnStop func(error)
	// OnLeftover, if set, is told when Discard leaves a file for later. It must not block.
	OnLeftover func()

	// Dictionaries shares the room of the cache.
	Dictionaries dictionary.Cache

	LastNumber   atomic.Uint64 // of the newest file
	BytesWritten atomic.Int64

	mappings, mappedBytes atomic.Int64
	bitmapBytes           atomic.Int64
	coldReads             atomic.Int32 // in Touch now
	descriptors           descriptors
	cache                 cache
	trust                 trust
	leftovers             leftovers
	stopped               atomic.Pointer[error]

	// A miss is a unit that had to be decoded, and so was offered to the cache.
	cacheHits, cacheMisses sampledCounter
}

// OpenDir opens an existing folder, with no key and no compression.
func OpenDir(disk vfs.FS, path string, limits Limits) (*Dir, error) {
	folder, err := disk.OpenFolder(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Folder: folder, Path: path, Packer: new(compress.Packer), Limits: limits}
	d.Dictionaries.LimitBytes, d.Dictionaries.OnFill = limits.CacheBytes/4*3, d.startTimer
	return d, nil
}

// Close gives up the folder and any lock on it. Its files must be closed first.
func (d *Dir) Close() {
	d.trust.stop()
	_ = d.Folder.Close() // the system frees the lock with the process in any case
}

// Join returns the path of a file in the folder, for a message.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// MemoryBytes returns the heap that reading holds.
func (d *Dir) MemoryBytes() int64 {
	return d.cache.bytes.Load() + d.Dictionaries.Bytes() + d.bitmapBytes.Load()
}

// Remove deletes a file. A missing one is no error.
func (d *Dir) Remove(name string) error {
	if err := d.Folder.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Open opens a file that the manifest names, so a missing one is damage.
func (d *Dir) Open(name string) (vfs.File, error) {
	file, err := d.Folder.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.Missing(name)
	}
	return file, err
}

// Missing reports that a file which the store needs is not in the folder.
func (d *Dir) Missing(name string) error { return seal.Corruptf(d.Join(name), "the file is missing") }

// CheckSize verifies that a file is in the folder, with at least the given
// size. A mapping or a descriptor would go on working without it.
func (d *Dir) CheckSize(name string, want int64) error {
	size, err := d.Folder.Size(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return d.Missing(name)
	case err != nil:
		return err
	}
	return d.compareSize(name, size, want)
}

func (d *Dir) compareSize(name string, size, want int64) error {
	if size < want {
		return seal.Corruptf(d.Join(name), "the file has %d bytes of %d", size, want)
	}
	return nil
}

// Sync makes the creation, renaming and removal of files durable.
func (d *Dir) Sync() error {
	if err := d.Stopped(); err != nil {
		return err
	}
	return d.SyncFailed(d.Folder.Sync())
}
