package snapshots

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"runtime"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/server/internal/shortage"
)

// Create starts a snapshot, which the caller must close or cancel.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	id := fmt.Sprintf("%d-%d-%d", term, index, time.Now().UnixMilli())
	k := &sink{store: s, folder: id + unfinishedSuffix}
	k.meta.SnapshotMeta = raft.SnapshotMeta{Version: version, ID: id, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}
	state, err := k.create(stateName)
	if err != nil {
		return nil, errors.Join(err, s.root.RemoveAll(k.folder))
	}
	k.state = state
	if s.key != nil {
		k.meta.Seal = new(seal.NewID())
		k.buffer = newSealer(state, s.key, &k.meta)
	} else {
		k.crc = newCRC()
		k.buffer = bufio.NewWriterSize(io.MultiWriter(state, k.crc), bufferBytes)
	}
	return k, nil
}

// sink is a snapshot that is being written.
type sink struct {
	store  *Store
	folder string
	meta   meta
	state  *os.File
	buffer flushWriter
	crc    hash.Hash // It is nil if the state is encrypted.
	ended  bool
}

// A flushWriter holds bytes back until its Flush, which ends the state.
type flushWriter interface {
	io.Writer
	Flush() error
}

func (k *sink) create(name string) (*os.File, error) {
	return shortage.RetryValue(k.store.running, func() (*os.File, error) {
		if err := k.store.model.makeFolder(k.store.root, k.folder); err != nil {
			return nil, err
		}
		return k.store.model.createFile(k.store.root, path.Join(k.folder, name))
	})
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(p []byte) (int, error) {
	if err := k.store.running.Err(); err != nil {
		return 0, err
	}
	n, err := k.buffer.Write(p)
	k.meta.Size += int64(n)
	return n, err
}

// Close makes the snapshot durable, and then removes the earlier ones.
func (k *sink) Close() error {
	if k.ended {
		return nil
	}
	k.ended = true
	if err := k.publish(); err != nil {
		return errors.Join(err, k.discard())
	}
	// The snapshot stands whatever happens here, and the next one tries again.
	if err := shortage.Retry(k.store.running, k.store.removeEarlier); err != nil {
		k.store.logger.Warn("cannot remove an earlier snapshot", "error", err)
	}
	return nil
}

func (k *sink) publish() error {
	if err := errors.Join(k.buffer.Flush(), k.state.Sync(), k.state.Close()); err != nil {
		return err
	}
	if err := k.writeMeta(); err != nil {
		return err
	}
	if err := k.store.syncFolder(k.folder); err != nil {
		return err
	}
	if err := shortage.Retry(k.store.running, func() error { return k.store.root.Rename(k.folder, k.meta.ID) }); err != nil {
		return err
	}
	return k.store.syncFolder(".")
}

func (k *sink) writeMeta() error {
	file, err := k.create(metaName)
	if err != nil {
		return err
	}
	if k.crc != nil {
		k.meta.CRC = k.crc.Sum(nil)
	}
	return errors.Join(json.NewEncoder(file).Encode(&k.meta), file.Sync(), file.Close())
}

// Cancel removes the snapshot, unless it has been closed.
func (k *sink) Cancel() error {
	if k.ended {
		return nil
	}
	k.ended = true
	k.state.Close()
	return k.discard()
}

func (k *sink) discard() error {
	return shortage.Retry(k.store.running, func() error { return k.store.root.RemoveAll(k.folder) })
}

// syncFolder repeats only the opening, since a sync that has failed may seem to
// work the second time.
func (s *Store) syncFolder(name string) error {
	folder, err := shortage.RetryValue(s.running, func() (*os.File, error) { return s.root.Open(name) })
	if err != nil {
		return err
	}
	return syncAndClose(folder)
}

// syncAndClose tolerates a system or a file system that cannot sync a folder.
func syncAndClose(folder *os.File) error {
	defer folder.Close()
	if runtime.GOOS == "windows" {
		return nil
	}
	err := folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
