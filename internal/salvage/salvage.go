// Package salvage builds a new store from all that can be read of a damaged one.
//
// It needs only the locked folder and its manifest, and never changes either. It
// replays the log (salvage.go), merges that with the tables' readable rows
// (rows.go), copies the result under the same bucket numbers, repairs the catalog
// (buckets.go), and names the losses (damage.go). A read that fails for a
// shortage is no loss, and fails the salvage.
package salvage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// Config says what to salvage, and how to write the result.
type Config struct {
	From, To version.Location
	Sizes    tree.Sizes
	// Now is when expiry is judged, in Unix milliseconds.
	Now int64
}

// Run builds the new store, and returns what is missing from it.
func Run(ctx context.Context, config Config) ([]Damage, error) {
	if err := backup.KeepOutside(config.From.Path, config.To.Path, "salvage"); err != nil {
		return nil, err
	}
	source, err := version.Lock(config.From, version.Read)
	if err != nil {
		return nil, needsManifest(err)
	}
	s := &salvage{source: source, sizes: config.Sizes, now: config.Now}
	defer s.closeSource()
	if err := s.load(); err != nil {
		return nil, needsManifest(err)
	}
	s.target, err = backup.OpenNew(config.To, "salvage")
	if err != nil {
		return nil, err
	}
	defer s.target.Close()
	identity := version.NewState(config.To.Key != nil)
	if s.target.Dir.Packer.Method() == compress.AsBefore {
		// Only a shortage stops a salvage. It must outlast a disk that cannot be read.
		setting, err := s.tree.LastCompression(source.State.Compression, &s.values)
		if vfs.IsTransient(err) {
			return nil, err
		}
		s.target.Dir.Packer = s.target.Dir.Packer.Resolve(setting)
	}
	identity.Compression = s.target.Dir.Packer.Method()
	identity.Commits.Last = source.State.Commits.Branch(time.Now()) // since it may be as no commit left it
	if period := source.State.History.Period; period > 0 {
		identity.History = manifest.History{Period: period, HasRows: true}
	}
	if err := s.target.Build(identity, func() (*tree.Tree, error) { return s.fill(ctx) }); err != nil {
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

// salvage is a Run under way.
type salvage struct {
	source *version.Folder
	sizes  tree.Sizes
	now    int64
	tree   *tree.Tree
	values blob.Set
	logged *memtable.Table

	target *backup.Target
	batch  *memtable.Table // rows on their way to the target, or nil
	slices []tree.Slice    // that earlier batches became
	buf    []byte

	buckets   buckets
	lostLogs  []Damage
	losses    []*loss
	lostValue *loss // of the last live row, if that was lost
	shortage  error // that ended the reading of a run
}

func (s *salvage) load() error {
	dir, state := s.source.Dir, s.source.State
	if state.Incomplete {
		return fmt.Errorf("%w: %s is a backup or a salvage that was never complete", seal.ErrCorrupt, dir.Path)
	}
	tables, err := s.source.Tables(state.Tree)
	if err != nil {
		return err
	}
	s.tree = tables.Tree()
	values := make([]*blob.File, len(state.Values))
	for i, v := range state.Values {
		// An unfinished file is not mapped, and so gives up what is left of it.
		values[i] = blob.NewFile(dir, v.Ref, v.Compression, v.Bytes, false)
	}
	s.values.Add(values...)
	return s.replay(state.Logs)
}

func (s *salvage) closeSource() {
	for _, file := range s.values.All() {
		file.Close()
	}
	s.source.Dir.Close()
}

func (s *salvage) replay(logs []wal.Segment) error {
	dir := s.source.Dir
	s.logged = memtable.New(dir.Seed, 0)
	s.logged.Apply(s.source.State.Carried)
	apply := func(rows []byte) bool {
		wellFormed := row.Each(rows, func(*row.Row) bool { return true })
		if wellFormed {
			s.logged.Apply(row.WithoutPrunes(rows))
		}
		return wellFormed
	}
	for i, err := range wal.Salvage(dir, logs, apply) {
		if vfs.IsTransient(err) {
			return err
		}
		if err != nil {
			s.lostLogs = append(s.lostLogs, Damage{Kind: CommitsLost, File: dir.Join(logs[i].Name()), Err: err})
		}
	}
	return nil
}

func (s *salvage) fill(ctx context.Context) (*tree.Tree, error) {
	err := s.mergeRows(ctx, func(r *row.Row) error {
		if catalog.Upkeep.Contains(r.Key) {
			return nil // no history leads to what a salvage makes
		}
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
	// The catalog sorts first, but can be repaired only once all keys have been seen.
	keys := s.slices
	s.slices = nil
	for _, r := range s.buckets.repair() {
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
		file, pointer, err := s.values.Resolve(r.Body())
		if err == nil {
			err = file.Verify(ctx, pointer)
		}
		if vfs.IsTransient(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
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
		s.batch = memtable.New(s.target.Dir.Seed, 0)
	}
	s.buf = r.Append(s.buf[:0])
	s.batch.Apply(s.buf)
	if s.batch.Bytes() < s.sizes.MemtableBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *salvage) flush(ctx context.Context) error {
	if s.batch == nil {
		return nil
	}
	rows := &snapshot.Snapshot{Active: s.batch.Snapshot(), Values: &s.values, Now: s.now}
	run, err := s.target.Write(ctx, s.sizes, rows)
	if err == nil {
		s.slices, s.batch = append(s.slices, run.Slices...), nil
	}
	return err
}
