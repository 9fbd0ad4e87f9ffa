package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
)

// A Target is a locked folder in which a closed store is being built, by a backup,
// a restore or a salvage. It keeps these invariants:
//
//  1. Its manifest always names a whole store or is Incomplete, and is there
//     before any other file.
//  2. A file that the manifest names is removed only once a durable manifest
//     does not.
type Target struct {
	*version.Folder
	named map[string]bool // the files that the manifest names
	// values is the value files of the store to be.
	values blob.Set
	// copies is where Write has put values in those.
	copies tree.Copies
}

// OpenTarget locks a folder that is new, empty or a store, and changes no file.
func OpenTarget(at version.Location) (*Target, error) {
	at.Limits.CacheBytes /= 8 // each table is read once, so little is worth keeping
	folder, err := version.Lock(at, version.Create)
	if err != nil {
		return nil, err
	}
	if err := folder.ExcludeFollowers(); err != nil {
		folder.Dir.Close()
		return nil, err
	}
	return &Target{Folder: folder}, nil
}

// KeepOutside refuses a target that is the source's folder or lies in it, by their paths.
func KeepOutside(from, to, work string) error {
	if strings.HasPrefix(to+string(filepath.Separator), from+string(filepath.Separator)) {
		return fmt.Errorf("drey: %s leaves %s untouched, so it cannot write to %s; choose a folder outside it", work, from, to)
	}
	return nil
}

// OpenNew is OpenTarget for a new store, which a verb makes. It accepts a folder that is
// empty, or that an interrupted salvage or restore has left.
func OpenNew(at version.Location, verb string) (*Target, error) {
	target, err := OpenTarget(at)
	switch {
	case errors.Is(err, manifest.ErrWrongKey), errors.Is(err, seal.ErrCorrupt):
	case err != nil:
		return nil, err
	case target.State == nil || target.State.Incomplete && target.State.BackupOf == seal.ID{}:
		return target, nil
	default:
		target.Close()
	}
	return nil, fmt.Errorf("drey: %s holds a store already; %s into a new folder", at.Path, verb)
}

// Close gives up the folder.
func (t *Target) Close() { t.Dir.Close() }

// Build has fill add files, and then makes the tree that it returns the store.
// The identity is its manifest but for the files. A backup keeps its Store and Generation.
func (t *Target) Build(identity *manifest.State, fill func() (*tree.Tree, error)) error {
	if err := t.claim(identity); err != nil {
		return err
	}
	state := *identity
	if state.BackupOf != (seal.ID{}) {
		state.Store, state.Generation = t.State.Store, t.State.Generation
	}
	err := fault.Guard(func() error {
		built, err := fill()
		if err != nil {
			return err
		}
		return t.describe(&state, built)
	})
	for _, file := range t.values.All() {
		file.Close()
	}
	if err == nil {
		err = t.Manifest.Save(&state)
	}
	if errors.Is(err, manifest.ErrInDoubt) {
		return err // either manifest may be the one that lasts
	}
	if err == nil {
		if err := t.noteNames(&state); err != nil {
			return err
		}
	}
	t.sweep()
	return err
}

// claim marks an empty folder as ours, and clears away an interrupted attempt.
func (t *Target) claim(identity *manifest.State) error {
	if t.State == nil || t.State.BackupOf == (seal.ID{}) { // of which nothing is worth keeping
		mark := *identity
		mark.Incomplete, mark.Backups = true, manifest.Backups{}
		err := t.Create(&mark)
		if err == nil {
			t.sweep()
		}
		return err
	}
	if err := t.noteNames(t.State); err != nil {
		return err
	}
	// Even an old manifest is saved anew. After a kill or a failed sync it may
	// not be durable, and a power cut could bring back one that needs more files.
	err := t.Manifest.Save(t.State)
	if errors.Is(err, vfs.ErrNoSpace) && t.Dir.Sync() == nil {
		t.sweep() // the leftovers may be what filled the disk
		err = t.Manifest.Save(t.State)
	}
	if err == nil {
		t.sweep()
	}
	return err
}

// noteNames takes state as what the manifest says.
func (t *Target) noteNames(state *manifest.State) error {
	named, err := version.BackupFiles(t.Dir, state.AllBackups())
	if err == nil {
		t.named = named
	}
	return err
}

// sweep removes the store's own files that the manifest does not name. What it
// cannot, such as a link to a file that Windows has mapped, is left for the next
// backup or Open.
func (t *Target) sweep() {
	names, _ := t.Dir.Folder.List()
	for _, name := range names {
		if files.IsOwn(name) && !t.named[name] {
			_ = t.Dir.Remove(name)
		}
	}
}

// describe makes state that of a closed store with the given tree.
func (t *Target) describe(state *manifest.State, built *tree.Tree) error {
	live := table.ValueRefs{}
	for _, one := range built.SortedTables() {
		refs, err := one.ValueRefs()
		one.Close()
		if err != nil {
			return err
		}
		for file, bytes := range refs {
			live[file] += bytes
		}
	}
	state.Closed, state.LastNumber = true, t.Dir.LastNumber.Load()
	state.Tree, state.Values = built.Encode(), nil
	for _, file := range t.values.All() {
		state.Values = append(state.Values,
			manifest.ValueFile{Ref: file.Ref, Bytes: file.Size(), LiveBytes: live[file.Ref.Number], Finished: true, Compression: file.Compression})
	}
	return nil
}

// Write turns a snapshot's memtables into a run here, with their large values unless
// those fill a file that is here already. The run is fit to lie on top of the snapshot's own.
func (t *Target) Write(ctx context.Context, sizes tree.Sizes, from *snapshot.Snapshot) (*tree.Run, error) {
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: from.Runs, Now: from.Now, Copies: t.copies}
	rewrite.Moves = func(from *blob.File, p blob.Pointer) bool {
		return !slices.ContainsFunc(t.values.All(), func(here *blob.File) bool { return here.Ref == from.Ref && here.FilledBy(p) })
	}
	from.Memtables().Rows(rewrite.Rows, row.All, table.Strict)
	config := tree.Config{Dir: t.Dir, Values: from.Values, Sizes: sizes}
	out, err := config.Write(ctx, rewrite)
	if err != nil {
		return nil, err
	}
	t.values.Add(out.Values...)
	t.copies = t.copies.With(out.Copies)
	return &out.Run, nil
}
