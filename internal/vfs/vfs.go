// Package vfs is the store's only door to the operating system, so that the
// same engine runs on a real disk, in memory, and on a disk that fails.
package vfs

import (
	"errors"
	"io"
)

// Errors that every FS reports in the same way. A missing file is
// fs.ErrNotExist and an existing one fs.ErrExist.
var (
	ErrLocked  = errors.New("drey: store is locked")
	ErrNoSpace = errors.New("drey: no space left on the disk")
	// ErrShortage means that the system is out of descriptors, memory or the like.
	ErrShortage = errors.New("drey: the system is short of resources")
)

// IsTransient reports whether err says that something has run out, and not
// that the disk is broken. The same work may succeed later.
func IsTransient(err error) bool { return errors.Is(err, ErrShortage) || errors.Is(err, ErrNoSpace) }

// FS is a file system. It is safe for concurrent use. Files are reached only
// through a Folder, so a path is looked up once.
type FS interface {
	// MakeDir creates dir and any missing parents, durably.
	MakeDir(dir string) error
	// OpenFolder opens an existing directory.
	OpenFolder(dir string) (Folder, error)
	// SyncDir is Folder.Sync for a directory that is not open.
	SyncDir(dir string) error
}

// Folder is an open directory. It stays the same directory whatever happens to
// the path that opened it, which only its errors go on using. A create, rename,
// link or removal may be undone by a power cut until Sync has covered it.
//
// Every method but Lock, ByteLocks and Close is safe for concurrent use.
type Folder interface {
	// Create makes a new file for reading and writing, and fails if the name is
	// taken. The file gets the owner, group and mode of the file named model, as
	// far as the process may set them. If there is no such file it is private.
	Create(name, model string) (File, error)
	// Open opens an existing file for reading.
	Open(name string) (File, error)
	// OpenReplaceable is Open for a file that Rename may replace meanwhile, which
	// Windows otherwise refuses.
	OpenReplaceable(name string) (File, error)
	// OpenWritable opens an existing file for reading and writing.
	OpenWritable(name string) (File, error)
	// Size returns a file's size without opening it.
	Size(name string) (int64, error)
	Remove(name string) error
	// Rename atomically replaces to, if it exists.
	Rename(from, to string) error
	// Link makes a hard link, under the same name, to a file of another folder.
	Link(from Folder, name string) error
	// List returns the folder's names, sorted, without looking at the files.
	List() ([]string, error)
	Sync() error
	// SyncParent makes the folder's own name durable.
	SyncParent() error
	// FreeBytes returns how much more the disk says it has room for, or
	// Unlimited. A quota may allow less.
	FreeBytes() (int64, error)
	// Lock claims the folder, against this process as well as others, until
	// Close or the end of the process. It fails at once with ErrLocked. A shared
	// lock changes nothing in the folder.
	Lock(shared bool) error
	// ByteLocks returns the folder's holder of such locks, which Close closes. It may be
	// called once. The Writer's call may create LockName, with the given model, and a
	// Follower's changes nothing.
	ByteLocks(side Side, model string) (ByteLocks, error)
	io.Closer
}

// Unlimited is the free space of a disk that has no set size.
const Unlimited = 1 << 60

// LockName is the file that Lock and ByteLocks keep in the folder on systems that cannot
// put their locks on a directory.
const LockName = "LOCK"

// File is an open file. Every method but Close is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate takes size bytes of the disk for an empty file, without writing
	// them. The file is then good only for removing. Where that is not possible
	// the error is errors.ErrUnsupported. It is for finding a quota, so it may do
	// nothing on a disk that is known to have none.
	Allocate(size int64) error
	// Sync makes the file's bytes and its size durable.
	Sync() error
	// StartWriteback hints that a span will soon be synced. It does not wait.
	StartWriteback(offset, length int64)
	// Prefetch hints that a span will soon be read. It does not wait.
	Prefetch(offset, length int64)
	// Map maps the first size bytes, which must exist and never change,
	// read-only and for random access. The mapping outlives Close. Where
	// mapping is not possible, or would leave the process too little room, the
	// error is errors.ErrUnsupported.
	Map(size int64) (Mapping, error)
}

// Mapping is a read-only view of a file's bytes.
type Mapping interface {
	// Bytes are valid until Close.
	Bytes() []byte
	// Prefetch hints that a span, clamped to the mapping, will soon be read.
	Prefetch(offset, length int64)
	io.Closer
}
