// Package snapshots keeps a member's latest Raft snapshot, in the same files as
// [raft.FileSnapshotStore]. Unlike that, it acts only on the folder that it opened,
// whatever happens to the path, and it waits out a shortage of descriptors or memory.
//
// A snapshot is a folder named TERM-INDEX-MILLISECONDS, with the suffix ".tmp" until
// it is durable. In it, meta.json describes state.bin and holds its CRC-64. With a key,
// state.bin is encrypted (sealed.go).
package snapshots

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc64"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/internal/hostfs"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/server/internal/shortage"
)

const (
	folderName       = "snapshots"
	metaName         = "meta.json"
	stateName        = "state.bin"
	unfinishedSuffix = ".tmp"
	bufferBytes      = 64 << 10
)

// Store is a [raft.SnapshotStore]. Any number of goroutines may use it.
type Store struct {
	root    *os.Root
	model   model
	key     []byte
	running context.Context
	logger  *slog.Logger
}

// meta is the content of meta.json.
type meta struct {
	raft.SnapshotMeta
	CRC []byte
	// Seal takes the place of CRC if the state is encrypted.
	Seal *seal.ID `json:",omitempty"`
}

func newCRC() hash.Hash { return crc64.New(crc64.MakeTable(crc64.ECMA)) }

// Open opens or creates the folder "snapshots" in dir, and removes what a crash
// left unfinished. What it creates takes the owner, group and mode of the store in
// modelDir. Once running has ended, no call waits and no snapshot can be written,
// so that a stopping member is not held up. With a key, every snapshot is encrypted.
func Open(running context.Context, dir, modelDir string, key []byte, logger *slog.Logger) (*Store, error) {
	modelRoot, err := os.OpenRoot(modelDir)
	if err != nil {
		return nil, err
	}
	s := &Store{model: model{modelRoot}, key: key, running: running, logger: logger}
	s.root, err = openFolder(dir, s.model)
	if err != nil {
		return nil, errors.Join(err, modelRoot.Close())
	}
	if err := errors.Join(hostfs.SyncFolder(dir), s.removeUnfinished()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func openFolder(dir string, like model) (*os.Root, error) {
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(like.makeFolder(parent, folderName), parent.Close()); err != nil {
		return nil, err
	}
	// The path is followed this once, so the folder may be a link to another disk.
	return os.OpenRoot(filepath.Join(dir, folderName))
}

// Close releases the folders.
func (s *Store) Close() error { return errors.Join(s.root.Close(), s.model.Close()) }

func (s *Store) removeUnfinished() error {
	entries, err := fs.ReadDir(s.root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() && strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, s.root.RemoveAll(entry.Name()))
		}
	}
	return err
}

// List returns the latest snapshot, if there is one.
func (s *Store) List() ([]*raft.SnapshotMeta, error) {
	all, err := shortage.RetryValue(s.running, s.finished)
	if len(all) == 0 {
		return nil, err
	}
	return []*raft.SnapshotMeta{&all[0].SnapshotMeta}, nil
}

// finished returns the snapshots, latest first. It passes over a folder that holds
// none, but not one that it merely cannot read: Raft would go on without it.
func (s *Store) finished() (all []*meta, err error) {
	entries, err := fs.ReadDir(s.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			continue
		}
		m, err := s.readMeta(entry.Name())
		switch {
		case err == nil:
			all = append(all, m)
		case errors.Is(err, errBadMeta), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && entry.Name() == "lost+found":
			s.logger.Debug("passing over a folder that holds no snapshot", "error", err)
		default:
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b *meta) int {
		return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Index, a.Index), cmp.Compare(b.ID, a.ID))
	})
	return all, nil
}

var errBadMeta = errors.New("its " + metaName + " is damaged or of an unknown version")

func (s *Store) readMeta(id string) (*meta, error) {
	text, err := s.root.ReadFile(path.Join(id, metaName))
	if err != nil {
		return nil, err
	}
	m := new(meta)
	if json.Unmarshal(text, m) != nil || m.Version > raft.SnapshotVersionMax {
		return nil, fmt.Errorf("snapshot %s: %w", id, errBadMeta)
	}
	m.ID = id
	return m, nil
}

// Open verifies a snapshot, and returns its state for the caller to close.
func (s *Store) Open(id string) (described *raft.SnapshotMeta, state io.ReadCloser, err error) {
	err = shortage.Retry(s.running, func() error {
		m, err := s.readMeta(id)
		if err != nil {
			return err
		}
		file, err := s.root.Open(path.Join(id, stateName))
		if err != nil {
			return err
		}
		plain, err := s.plainState(file, m)
		if err != nil {
			return errors.Join(err, file.Close())
		}
		described, state = &m.SnapshotMeta, bufferedFile{plain, file}
		return nil
	})
	return described, state, err
}

// plainState verifies the whole file, and returns a reader of the state in it.
func (s *Store) plainState(file *os.File, m *meta) (io.Reader, error) {
	if (m.Seal != nil) != (s.key != nil) {
		return nil, fmt.Errorf("snapshot %s is not this member's: only one of the two is encrypted", m.ID)
	}
	if s.key == nil {
		return bufio.NewReaderSize(file, bufferBytes), verify(file, m)
	}
	if _, err := io.Copy(io.Discard, newUnsealer(io.NewSectionReader(file, 0, math.MaxInt64), s.key, m)); err != nil {
		return nil, err
	}
	return newUnsealer(file, s.key, m), nil
}

type bufferedFile struct {
	io.Reader
	io.Closer
}

func verify(state io.ReaderAt, m *meta) error {
	crc := newCRC()
	if _, err := io.Copy(crc, io.NewSectionReader(state, 0, math.MaxInt64)); err != nil {
		return err
	}
	if !bytes.Equal(crc.Sum(nil), m.CRC) {
		return m.errDamaged()
	}
	return nil
}

func (m *meta) errDamaged() error {
	return fmt.Errorf("snapshot %s: its %s is damaged", m.ID, stateName)
}

// removeEarlier leaves only the latest snapshot.
func (s *Store) removeEarlier() error {
	all, err := s.finished()
	for _, m := range all[min(1, len(all)):] {
		err = errors.Join(err, s.root.RemoveAll(m.ID))
	}
	return err
}
