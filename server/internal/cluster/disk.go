package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/replica"
	"github.com/dreydb/drey/server/internal/shortage"
	"github.com/dreydb/drey/server/internal/snapshots"
	"github.com/dreydb/drey/server/raftstore"
)

// disk is a member's folder: the stores "data" and "log", and "snapshots".
type disk struct {
	dataDir   string
	log       raftLog
	snapshots *snapshots.Store
	logger    hclog.Logger
}

// What a member keeps beside Raft's own stable state.
var (
	nameKey     = []byte("dreyd/name")
	clusterKey  = []byte("dreyd/cluster")
	admittedKey = []byte("dreyd/admitted")
)

// openDisk opens the log and the snapshots. It calls fail if the log later fails.
func openDisk(running context.Context, config *Config, fail func(error)) (*disk, error) {
	dir := config.Dir
	if _, err := os.Stat(filepath.Join(dir, "drey.manifest")); err == nil {
		return nil, fmt.Errorf("%s is a plain store, not a member's folder; to start a cluster from it, make it the folder \"data\" inside a new --dir", dir)
	} else if shortage.Is(err) {
		return nil, err
	}
	log, err := raftstore.Open(filepath.Join(dir, "log"), &config.Store)
	if err != nil {
		return nil, err
	}
	d := &disk{dataDir: filepath.Join(dir, "data"), log: raftLog{log, running, fail}, logger: newRaftLogger(config.Logger)}
	d.snapshots, err = snapshots.Open(running, dir, config.Logger)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return d, nil
}

func (d *disk) close() error { return errors.Join(d.snapshots.Close(), d.log.store.Close()) }

func (d *disk) setIdentity(name string, s *seat) error {
	return errors.Join(d.log.Set(nameKey, []byte(name)), d.log.Set(clusterKey, []byte(s.cluster)), d.log.SetUint64(admittedKey, s.admitted))
}

func (d *disk) identity() (name string, s *seat, err error) {
	storedName, nameErr := d.log.Get(nameKey)
	cluster, clusterErr := d.log.Get(clusterKey)
	admitted, admittedErr := d.log.GetUint64(admittedKey)
	return string(storedName), &seat{cluster: string(cluster), admitted: admitted}, errors.Join(nameErr, clusterErr, admittedErr)
}

// latestSnapshot returns one of index 0 if there is none.
func (d *disk) latestSnapshot() (*raft.SnapshotMeta, error) {
	list, err := d.snapshots.List()
	if len(list) == 0 {
		return new(raft.SnapshotMeta), err
	}
	return list[0], nil
}

// resume starts Raft if the member has been in a cluster before.
func (n *Node) resume() error {
	d := n.disk
	if known, err := raft.HasExistingState(d.log, d.log, d.snapshots); err != nil {
		return err
	} else if !known {
		return n.checkBlank()
	}
	name, s, err := d.identity()
	if errors.Is(err, raftstore.ErrKeyNotFound) {
		return fmt.Errorf("the log in %s does not say whose it is; empty that folder, and the member will rejoin: %w", n.config.Dir, err)
	}
	if err != nil {
		return err
	}
	if name != n.config.Name {
		return fmt.Errorf("%s belongs to the member %s, not to %s; check --dir and --node", n.config.Dir, name, n.config.Name)
	}
	if err := n.finishInstall(); err != nil {
		return err
	}
	return n.sit(s)
}

// finishInstall does what a crash may have left undone once a snapshot was
// stored: to restore it, and to drop a log that does not lead up to it.
func (n *Node) finishInstall() error {
	d := n.disk
	snapshot, err := d.latestSnapshot()
	if err != nil {
		return err
	}
	if n.State().Index < snapshot.Index {
		n.config.Logger.Info("restoring the latest snapshot", "index", snapshot.Index)
		if err := n.stateMachine().restoreLatest(); err != nil {
			return fmt.Errorf("cannot restore the snapshot %s: %w", snapshot.ID, err)
		}
	}
	return d.dropStrayLog(snapshot.Index, snapshot.Term)
}

// dropStrayLog drops the log up to a stored snapshot, unless it leads up to it.
// It may never have been committed, and must not reach others if this member
// leads. The rest stays: Raft remembers where the log ends, and mends it itself.
func (d *disk) dropStrayLog(index, term uint64) error {
	first, err := d.log.FirstIndex()
	if err != nil || first == 0 || first > index {
		return err
	}
	var entry raft.Log
	err = d.log.GetLog(index, &entry)
	if errors.Is(err, raft.ErrLogNotFound) || err == nil && entry.Term != term {
		return d.log.DeleteRange(first, index)
	}
	return err
}

// snapshotIfDue keeps the log short. A snapshot rewrites the whole store, so a
// larger store takes them more seldom.
func (n *Node) snapshotIfDue(s *seat) {
	entries, bytes := n.Logged()
	if bytes < n.config.SnapshotBytes {
		return
	}
	last, err := n.disk.latestSnapshot()
	if err == nil && bytes >= last.Size/4 {
		// Some log stays, so that a member just behind needs no snapshot.
		tuning := s.ReloadableConfig()
		tuning.TrailingLogs = uint64(entries / 2)
		if err = s.ReloadConfig(tuning); err == nil {
			err = n.await(s.Snapshot())
		}
	}
	if err != nil && n.running.Err() == nil {
		n.config.Logger.Error("cannot take a snapshot", "error", err)
		sleep(n.running, n.patience())
	}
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

func (n *Node) stateMachine() stateMachine { return stateMachine{n.Replica, n.disk, n.running, n.stop} }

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
