package crashtest

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
)

// stagedCommit stages a value and lets something else happen. It then commits the value,
// discards it, or leaves it for Close or a crash to clear away.
func (r *run) stagedCommit() error {
	put := r.put(r.anyKey(), rideBytes+1+r.random.IntN(700))
	staged, err := r.store.Stage(context.Background(), bytes.NewReader(put.value))
	if err != nil {
		return r.excuse(err)
	}
	if err := pick(r.random, r.smallCommit, r.work, r.sync)(); err != nil {
		return err
	}
	put.write = func(txn *engine.Txn) error { return txn.PutStaged(keyNames[put.key], staged, row.Never) }
	switch r.random.IntN(6) {
	case 0:
		return nil
	case 1:
		staged.Discard()
		return nil
	}
	before := r.acknowledged
	if err := r.commit(append(r.changes(pick(r.random, 1, 1, 1, 60)), put)...); err != nil || r.acknowledged == before {
		return err
	}
	return inOrder(pick(r.random, r.sync, r.work), func() error { return r.expireStaged(put) })
}

// expireStaged reads a committed value, and makes a second row point at its file.
func (r *run) expireStaged(put change) error {
	key := keyNames[put.key]
	put.expiry = r.now + 3
	put.write = func(txn *engine.Txn) error {
		stored, err := txn.Reader(key)
		if stored == nil {
			return errors.Join(err, errUnless(err != nil, "a staged value that was committed is missing"))
		}
		value, err := io.ReadAll(stored)
		if err != nil {
			return err
		}
		_, err = txn.Expire(key, put.expiry)
		return errors.Join(err, errUnless(bytes.Equal(value, put.value), "a Reader does not give the value that was staged"))
	}
	return r.commit(put)
}

func errUnless(ok bool, message string) error {
	if ok {
		return nil
	}
	return errors.New(message)
}
