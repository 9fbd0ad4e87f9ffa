package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/replica"
	"github.com/dreydb/drey/server/internal/shortage"
)

// snapshotIfDue keeps the log short. A snapshot rewrites the whole store, so a
// larger store takes them more seldom.
func snapshotIfDue(r *raftNode, local *localMember, d *disk) {
	entries, bytes := local.replica.Logged()
	if bytes < local.config.SnapshotBytes {
		return
	}
	last, err := d.latestSnapshot()
	if err == nil && bytes >= last.Size/4 {
		// Some log stays, so that a member just behind needs no snapshot.
		err = takeSnapshot(r, uint64(entries/2))
	}
	if err != nil && local.running.Err() == nil {
		local.config.Logger.Error("cannot take a snapshot", "error", err)
		sleep(local.running, local.config.leaderWait())
	}
}

func takeSnapshot(r *raftNode, trailingEntries uint64) error {
	tuning := r.ReloadableConfig()
	tuning.TrailingLogs = trailingEntries
	if err := r.ReloadConfig(tuning); err != nil {
		return err
	}
	return r.await(r.Snapshot())
}

// snapshotStore keeps the log in step with the snapshots.
type snapshotStore struct {
	raft.SnapshotStore
	disk *disk
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, via raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, members, membersIndex, via)
	return snapshotSink{sink, s.disk, index, term}, err
}

type snapshotSink struct {
	raft.SnapshotSink
	disk        *disk
	index, term uint64
}

func (s snapshotSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	return s.disk.dropStrayLog(s.index, s.term)
}

// stateMachine is the replica as Raft sees it.
type stateMachine struct {
	*replica.Replica
	disk    *disk
	running context.Context
	fail    func(error)
}

// Restore starts over if it meets a shortage, and stops the member if that lasts.
// Raft cannot go on without the snapshot, since the log before it is gone.
func (m stateMachine) Restore(from io.ReadCloser) error {
	err := m.Replica.Restore(from)
	if shortage.Is(err) {
		err = m.restoreLatest()
	}
	if shortage.Is(err) {
		m.fail(fmt.Errorf("cannot restore a snapshot: %w", err))
	}
	return err
}

func (m stateMachine) restoreLatest() error {
	return shortage.Retry(m.running, func() error {
		latest, err := m.disk.latestSnapshot()
		if err != nil {
			return err
		}
		_, stream, err := m.disk.snapshots.Open(latest.ID)
		if err != nil {
			return err
		}
		return errors.Join(m.Replica.Restore(stream), stream.Close())
	})
}
