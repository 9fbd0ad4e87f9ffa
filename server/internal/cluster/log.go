package cluster

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/shortage"
)

// logStore is what raftstore offers.
type logStore interface {
	raft.LogStore
	raft.StableStore
	io.Closer
}

// raftLog is a member's log and stable state. Its calls wait out a shortage, since
// Raft panics at many a failure of them. Each is one transaction that is safe to repeat.
type raftLog struct {
	store   logStore
	running context.Context
	fail    func(error)
}

// StoreLogs stops the member if it fails. Raft would keep it answering
// heartbeats, and so seeming well, while it stored nothing.
func (l raftLog) StoreLogs(entries []*raft.Log) error {
	err := shortage.Retry(l.running, func() error { return l.store.StoreLogs(entries) })
	if err != nil {
		l.fail(fmt.Errorf("cannot write the log: %w", err))
	}
	return err
}

func (l raftLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l raftLog) GetLog(index uint64, entry *raft.Log) error {
	return shortage.Retry(l.running, func() error { return l.store.GetLog(index, entry) })
}

func (l raftLog) DeleteRange(first, last uint64) error {
	return shortage.Retry(l.running, func() error { return l.store.DeleteRange(first, last) })
}

func (l raftLog) FirstIndex() (uint64, error) {
	return shortage.RetryValue(l.running, l.store.FirstIndex)
}
func (l raftLog) LastIndex() (uint64, error) {
	return shortage.RetryValue(l.running, l.store.LastIndex)
}

func (l raftLog) Set(key, value []byte) error {
	return shortage.Retry(l.running, func() error { return l.store.Set(key, value) })
}

func (l raftLog) Get(key []byte) ([]byte, error) {
	return shortage.RetryValue(l.running, func() ([]byte, error) { return l.store.Get(key) })
}

func (l raftLog) SetUint64(key []byte, value uint64) error {
	return shortage.Retry(l.running, func() error { return l.store.SetUint64(key, value) })
}

func (l raftLog) GetUint64(key []byte) (uint64, error) {
	return shortage.RetryValue(l.running, func() (uint64, error) { return l.store.GetUint64(key) })
}
