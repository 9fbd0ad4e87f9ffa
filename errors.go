package drey

import (
	"errors"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/watch"
	"github.com/dreydb/drey/internal/wire"
)

// Errors to test for with [errors.Is]. Most come wrapped, with the file, key or
// limit at fault.
var (
	// ErrNotFound means that a key has no value. It is never wrapped, so that a
	// miss allocates nothing.
	ErrNotFound = errors.New("drey: key not found")
	// ErrBucketNotFound means that there is no such bucket, or no longer is.
	ErrBucketNotFound = errors.New("drey: bucket not found")
	// ErrBucketExists means that a bucket cannot move where its name is taken.
	ErrBucketExists = errors.New("drey: bucket already exists")
	// ErrKeySize means that a key or a bucket's name is empty or over 65,535 bytes.
	ErrKeySize = errors.New("drey: a key or name must be 1 to 65,535 bytes")
	// ErrValueSize means that a value is over 1 GiB, and so too large to pass as a
	// slice. [DB.Stage] and [Bucket.Reader] take any.
	ErrValueSize = blob.ErrValueSize

	// ErrConflict means that an optimistic transaction read something that a
	// later commit changed. Nothing was committed.
	ErrConflict = engine.ErrConflict
	// ErrReadOnly means a write in a read transaction, or to a read-only store.
	ErrReadOnly = engine.ErrReadOnly
	// ErrClosed means that the store, the watcher or the feed is closed.
	ErrClosed = engine.ErrClosed
	// ErrTxDone means that a handle was used after its transaction ended.
	ErrTxDone = engine.ErrTxDone
	// ErrLagged means that a watcher fell too far behind, and has ended.
	ErrLagged = watch.ErrLagged
	// ErrHistoryGone means that a version or a time is older than what is kept, or lies
	// in a hole of it.
	ErrHistoryGone = history.ErrGone

	// ErrLocked means that the store is open elsewhere.
	ErrLocked = vfs.ErrLocked
	// ErrNoSpace means that the disk is full.
	ErrNoSpace = vfs.ErrNoSpace
	// ErrCorrupt means that a file is damaged, missing or tampered with.
	ErrCorrupt = seal.ErrCorrupt
	// ErrVersion means that a newer Drey wrote the store. It is left untouched.
	ErrVersion = wire.ErrVersion
	// ErrWrongKey means that the encryption key is wrong, missing, or given for
	// a store that has none.
	ErrWrongKey = manifest.ErrWrongKey
)
