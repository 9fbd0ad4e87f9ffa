package raftstore

import (
	"errors"
	"sync/atomic"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/direct"
	"github.com/hashicorp/raft"
)

var directly = direct.Get[drey.Bucket]()

// FirstIndex returns the lowest index in the log, or 0 if it is empty.
func (s *Store) FirstIndex() (uint64, error) { return s.indexAt(&s.first, (*direct.Rows).First) }

// LastIndex returns the highest index in the log, or 0 if it is empty.
func (s *Store) LastIndex() (uint64, error) { return s.indexAt(&s.last, (*direct.Rows).Last) }

// A logEnd is the index at one end of the log, as of a version of the store.
type logEnd struct{ version, index uint64 }

// indexAt seeks only if there has been a commit since it last did.
func (s *Store) indexAt(known *atomic.Pointer[logEnd], move func(*direct.Rows) bool) (index uint64, err error) {
	err = s.db.View(func(tx drey.Tx) error {
		if end := known.Load(); end != nil && end.version == tx.Version() {
			index = end.index
			return nil
		}
		err := within(tx, logBucket, func(b drey.Bucket) (err error) {
			var cursor direct.Cursor // A drey.Cursor would take longer to allocate than to move.
			cursor.ReadyKeys(directly(b), false)
			if move(cursor.Rows()) {
				index, err = parseIndex(cursor.Rows().Key())
			}
			return err
		})
		if err == nil && tx.Err() == nil {
			known.Store(&logEnd{tx.Version(), index})
		}
		return err
	})
	return index, err
}

// GetLog sets every field of log to the entry at index, in bytes that the
// caller owns. If there is none, it returns [raft.ErrLogNotFound] itself, which
// Raft compares with ==.
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	return s.view(logBucket, func(b drey.Bucket) error {
		stored, err := b.Get(indexKey(index))
		if errors.Is(err, drey.ErrNotFound) {
			return raft.ErrLogNotFound
		}
		if err != nil {
			return err
		}
		return parseEntry(index, stored, log)
	})
}

// StoreLog stores one entry, in place of any at its index.
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs stores all of the entries or none, with one sync.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	return s.update(logBucket, func(b drey.Bucket) error {
		var entry []byte
		for _, log := range logs {
			entry = appendEntry(entry[:0], log)
			if err := b.Put(indexKey(log.Index), entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteRange removes the entries from first to last, both included, in
// constant time. If first is above last, it removes nothing.
func (s *Store) DeleteRange(first, last uint64) error {
	// The key of last+1 would overflow. One more byte sorts just after last.
	doomed := drey.Range{Start: indexKey(first), End: append(indexKey(last), 0)}
	return s.update(logBucket, func(b drey.Bucket) error { return b.DeleteRange(doomed) })
}
