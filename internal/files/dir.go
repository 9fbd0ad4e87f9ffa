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

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wire"
)

// Kind is a kind of file, spelled as the ending of its name.
type Kind string

// The kinds of file besides the manifest.
const (
	Log    Kind = "log"
	Table  Kind = "table"
	Values Kind = "values"
	// Reserve holds space and no data. No manifest names it.
	Reserve Kind = "reserve"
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

var ownName = regexp.MustCompile(`^[0-9]{6,20}-[0-9a-f]{8}\.(log|table|values|reserve)$`)

// IsOwn reports whether name is one that Ref.Name gives.
func IsOwn(name string) bool { return ownName.MatchString(name) }

// Limits bounds what reading a folder may hold.
type Limits struct {
	Mappings    int64
	MappedBytes int64
	Descriptors int
	CacheBytes  int64
}

// Dir is a store's folder. Its fields are set once, before any other use, and
// it is then safe for concurrent use.
type Dir struct {
	FS     vfs.FS
	Path   string
	Key    []byte // nil unless the store is encrypted
	Seed   uint64 // of row.Hash
	Packer *compress.Packer
	Limits Limits

	LastNumber   atomic.Uint64 // of the newest file
	BytesWritten atomic.Int64

	mappings, mappedBytes atomic.Int64
	bitmapBytes           atomic.Int64
	coldReads             atomic.Int32 // in Touch now
	descriptors           descriptors
	cache                 cache
}

// Join returns the path of a file in the folder.
func (d *Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// MemoryBytes returns the heap that reading holds.
func (d *Dir) MemoryBytes() int64 { return d.cache.bytes.Load() + d.bitmapBytes.Load() }

// Remove deletes a file. A missing one is no error.
func (d *Dir) Remove(name string) error {
	if err := d.FS.Remove(d.Join(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Open opens a file that the manifest names, so a missing one is damage.
func (d *Dir) Open(name string) (vfs.File, error) {
	file, err := d.FS.Open(d.Join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, seal.Corruptf(d.Join(name), "the file is missing")
	}
	return file, err
}

// ErrUnsynced marks a failure after which nobody knows what the disk holds. A
// second sync could succeed and still not write what the first one lost, so
// the store stops writing instead.
var ErrUnsynced = errors.New("drey: a write to the disk could not be made durable")

// Unsynced marks err, if there is one, as ErrUnsynced.
func Unsynced(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnsynced, err)
}

// Sync makes the creation, renaming and removal of files durable.
func (d *Dir) Sync() error { return Unsynced(d.FS.SyncDir(d.Path)) }
