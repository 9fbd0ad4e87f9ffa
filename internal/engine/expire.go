package engine

import (
	"bytes"
	"context"
	"io"
	"runtime/debug"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// Expire writes key again with another expiry, and reports whether it has a value.
// A value that fills a file stays there, and any other is rewritten.
func (t *Txn) Expire(key []byte, expiry int64) (ok bool, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	found, err := t.findVerified(key)
	if found == nil {
		return false, t.Fail(err)
	}
	if !found.Kind.IsPointer() {
		return true, t.Put(key, found.Payload, expiry)
	}
	file, p, err := t.engine.files.Values.Files.Resolve(found.Payload)
	switch {
	case err != nil:
		return true, t.Fail(err)
	case expiry <= t.now:
		return true, t.Delete(key)
	case p.Indexed() && file.FilledBy(p) && t.engine.files.Values.Share(file, &t.writeSet().holds):
		return true, t.putPointer(key, p, expiry)
	case file.CheckWhole(p) != nil:
		return true, t.restage(key, file, p, expiry)
	}
	value, err := file.ReadCopy(p)
	if err != nil {
		return true, t.Fail(err)
	}
	return true, t.Put(key, value, expiry)
}

// findVerified returns a copy of key's value or of its pointer, as a row that does not
// expire, or else nil. It verifies afresh, since the bytes are to get a new checksum and
// the user may have altered those that Get lends.
func (t *Txn) findVerified(key []byte) (verified *row.Row, err error) {
	var found row.Row
	hashed, err := t.find(key, &found)
	if err != nil {
		return nil, err
	}
	rows := t.snapshot()
	readErr := rows.Each(row.Point(key), table.Strict, func(r *row.Row) bool {
		if r.Kind.IsPointer() {
			verified = &row.Row{Kind: row.Pointer, Payload: bytes.Clone(r.Body())}
		} else {
			verified = &row.Row{Kind: row.Inline}
			verified.Payload, err = rows.Value(r)
		}
		return false
	})
	switch {
	case readErr != nil:
		return nil, readErr
	case err != nil:
		return nil, err
	// A row that a memtable's order has misplaced is still found by its hash.
	case hashed != (verified != nil), hashed && !found.Kind.IsPacked() && !bytes.Equal(found.Body(), verified.Payload):
		return nil, memtable.ErrAltered
	}
	return verified, nil
}

// restage puts a copy of a value that is too large to pass through memory.
func (t *Txn) restage(key []byte, file *blob.File, p blob.Pointer, expiry int64) error {
	// Close waits for the transaction, so this need not be one of the engine's calls.
	value, err := t.engine.staging.Stage(context.Background(), io.NewSectionReader(file.NewReader(p), 0, p.Length))
	if err != nil {
		return t.Fail(err)
	}
	defer value.Discard()
	return t.PutStaged(key, Staged{value: value}, expiry)
}
