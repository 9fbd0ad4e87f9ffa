// Package drey is an embedded, persistent, transactional key-value store.
//
// A [DB] is a folder, open in one process. All reading and writing happens in a
// [Tx], which sees one snapshot plus its own writes, and commits whole or not at
// all. Keys live in a [Bucket], in bytewise order; buckets nest, and a
// transaction itself acts on the root bucket. A [Cursor] or an iterator walks a
// [Range] of keys.
//
// # Durability
//
// When a commit returns nil it is on disk, and no reader sees it before then,
// unless [Options.NoSync] or [Tx.SkipSync] gives that up.
//
// With [DB.SetHistory] the store also keeps what recent commits did, for a [Feed] to
// follow and resume, and for [RestoreBackup] to go back to any of them.
//
// One process writes to a store. Others read it meanwhile with [Options.Follow].
//
// # Who owns the bytes
//
// Going in, bytes are copied: a buffer may be reused as soon as the call
// returns. Coming out, they are lent, mostly straight from a mapped file. Lent
// bytes are read-only, and stay valid and unchanged until the transaction ends.
// To keep them longer, use [bytes.Clone]. Writing to them, or touching them
// after the transaction, may crash the program. Under the race detector, or with
// DREY_CHECK_BYTES=1 in the environment, either fails at once.
//
// If the disk fails under a mapped page, that is an error inside this package's
// calls and inside the function given to [DB.View], [DB.Update] or
// [DB.Optimistic]. Lent bytes that are touched anywhere else, on another
// goroutine or after [DB.Begin], have no such guard.
//
// # Errors
//
// A failed read cannot be missed. Damage or an I/O error ends the loop or the
// cursor that met it and sticks to the transaction: [Tx.Err], [Tx.Commit] and
// the call that ran it return the error, and nothing commits. [ErrNotFound] and
// a refused argument do not stick.
package drey
