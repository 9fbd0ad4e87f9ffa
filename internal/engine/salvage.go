package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/wal"
)

// Salvage builds a store at to from all that can be read of the one at from,
// which it only reads, and returns what is missing.
//
// It replays the log (salvage.go), merges that with the tables' readable rows
// (salvage_rows.go), copies the result under the same bucket numbers, mends the
// catalog (salvage_buckets.go), and names the losses (salvage_damage.go).
func Salvage(ctx context.Context, from, to string, config Config) ([]Damage, error) {
	if strings.HasPrefix(to+string(filepath.Separator), from+string(filepath.Separator)) {
		return nil, fmt.Errorf("drey: salvage leaves %s untouched, so it cannot write to %s; choose a folder outside it", from, to)
	}
	config.ReadOnly = true
	source := newEngine(from, config)
	defer source.endLife()
	if err := source.lockFolder(false); err != nil {
		return nil, needsManifest(err)
	}
	defer source.releaseFiles()
	s := &salvage{source: source, now: source.now()}
	if err := s.load(); err != nil {
		return nil, needsManifest(err)
	}
	if err := s.openTarget(to); err != nil {
		return nil, err
	}
	defer s.target.close()

	random := seal.NewID()
	identity := manifest.State{Store: seal.NewID(), Seed: binary.LittleEndian.Uint64(random[:])}
	if config.Key != nil {
		identity.DataKey = seal.NewKey()
	}
	if err := s.target.build(identity, func() (*tree.Tree, error) { return s.fill(ctx) }); err != nil {
		return nil, err
	}
	return s.report(), nil
}

func needsManifest(err error) error {
	if errors.Is(err, seal.ErrCorrupt) {
		return fmt.Errorf("%w. Salvage cannot work without the manifest, which alone has the files' keys and says which rows are the newest", err)
	}
	return err
}

// salvage is a Salvage under way.
type salvage struct {
	source *Engine // is never opened: it has a folder, and value files
	now    int64
	tree   *tree.Tree
	logged *memtable.Table

	target *target
	batch  *memtable.Table // rows on their way to the target, or nil
	slices []tree.Slice    // that earlier batches became
	buf    []byte

	buckets   buckets
	lostLogs  []Damage
	losses    []*loss
	lostValue *loss // of the last live row, if that was lost
}

func (s *salvage) load() (err error) {
	e := s.source
	state, err := e.manifest.Load()
	if errors.Is(err, fs.ErrNotExist) {
		err = combine(e.prepareFolder(false), err)
	}
	if err != nil {
		return err
	}
	if state.Incomplete {
		return fmt.Errorf("%w: %s is a backup or a salvage that was never complete", seal.ErrCorrupt, e.dir.Path)
	}
	e.dir.Key, e.dir.Seed = state.DataKey, state.Seed
	if s.tree, err = decodeTree(e.dir, state); err != nil {
		return err
	}
	// An unfinished file is not mapped, and so gives up what is left of it.
	listed := slices.Clone(state.Values)
	for i := range listed {
		listed[i].Finished = false
	}
	e.loadValues(listed)
	s.replay(state.Logs)
	return nil
}

func (s *salvage) replay(logs []wal.Segment) {
	e := s.source
	s.logged = memtable.New(e.dir.Seed, 0)
	apply := func(rows []byte) bool {
		wellFormed := eachRow(rows, func(*row.Row) bool { return true })
		if wellFormed {
			s.logged.Apply(rows)
		}
		return wellFormed
	}
	for i, err := range wal.Salvage(e.dir, logs, apply) {
		if err != nil {
			s.lostLogs = append(s.lostLogs, Damage{Kind: CommitsLost, File: e.dir.Join(logs[i].Name()), Err: err})
		}
	}
}

// openTarget accepts a folder that is empty, or that an interrupted salvage left.
func (s *salvage) openTarget(path string) (err error) {
	s.target, err = openTarget(path, s.source.config)
	switch {
	case errors.Is(err, manifest.ErrWrongKey), errors.Is(err, seal.ErrCorrupt):
	case err != nil:
		return err
	case s.target.state == nil || s.target.state.Incomplete && s.target.state.BackupOf == seal.ID{}:
		return nil
	default:
		s.target.close()
	}
	return fmt.Errorf("drey: %s holds a store already; salvage into a new folder", path)
}

func (s *salvage) fill(ctx context.Context) (*tree.Tree, error) {
	err := s.mergeRows(ctx, func(r *row.Row) error {
		if catalog.Span.Contains(r.Key) {
			s.buckets.read(r.Key, r.Body())
			return nil
		}
		return s.copyRow(ctx, r)
	})
	if err == nil {
		err = s.flush(ctx)
	}
	if err != nil {
		return nil, err
	}
	// The catalog sorts first, but can be mended only once all keys have been seen.
	keys := s.slices
	s.slices = nil
	for _, r := range s.buckets.mend() {
		if err := s.add(ctx, &r); err != nil {
			return nil, err
		}
	}
	err = s.flush(ctx)
	return tree.New(&tree.Run{Slices: slices.Concat(s.slices, keys)}), err
}

// copyRow copies a live row, or else records the loss of its value. The key is
// then left out, since any older value would be a wrong one.
func (s *salvage) copyRow(ctx context.Context, r *row.Row) error {
	s.buckets.noteKey(r.Key)
	if r.Kind.IsPointer() {
		file, pointer, err := s.source.ledger.files.Resolve(r.Body())
		if err == nil {
			err = file.Verify(pointer)
		}
		if err != nil {
			s.loseValue(r.Key, file, err)
			return nil
		}
	}
	s.lostValue = nil
	return s.add(ctx, r)
}

// loseValue records a lost key, as one loss with any lost just before it.
func (s *salvage) loseValue(key []byte, file *blob.File, err error) {
	name := manifest.Name
	if file != nil {
		name = file.Name()
	}
	if s.lostValue == nil || s.lostValue.file != name {
		s.lostValue = &loss{file: name, span: row.Point(key), err: err}
		s.losses = append(s.losses, s.lostValue)
	}
	s.lostValue.span.End = row.Successor(key)
}

// add appends a row, whose key must follow the last one's, to the target.
func (s *salvage) add(ctx context.Context, r *row.Row) error {
	if s.batch == nil {
		s.batch = memtable.New(s.target.dir.Seed, 0)
	}
	s.buf = r.Append(s.buf[:0])
	if s.batch.Apply(s.buf); s.batch.Bytes() < s.source.config.MemtableBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *salvage) flush(ctx context.Context) error {
	if s.batch == nil {
		return nil
	}
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Now: s.now}
	rewrite.Rows.Reset(row.All)
	rewrite.Rows.AddMemtable(s.batch.Snapshot(), table.Lazy)
	run, err := s.target.write(ctx, s.source, rewrite)
	if err == nil {
		s.slices, s.batch = append(s.slices, run.Slices...), nil
	}
	return err
}
