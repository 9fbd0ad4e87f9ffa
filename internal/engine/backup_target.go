package engine

import (
	"context"
	"errors"
	"io/fs"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// A target is a locked folder in which a closed store is being built, by a
// backup or a salvage.
//
// Invariants:
//
//  1. Its manifest always names a whole store or is Incomplete, and is there
//     before any other file.
//  2. A file that the manifest names is removed only once a durable manifest
//     does not.
//  3. No failure here stops the source, whose disk may be another.
type target struct {
	dir      *files.Dir
	manifest *manifest.File
	// state is what the manifest says, or nil if the folder is empty.
	state *manifest.State
	named map[string]bool
	// values is the value files of the store to be.
	values blob.Set
}

// openTarget locks a folder that is new, empty or a store, and changes no file.
func openTarget(path string, config Config) (*target, error) {
	// Each table is read once, so little is worth keeping.
	config.ReadOnly, config.Files.CacheBytes = false, config.Files.CacheBytes/8
	folder := newEngine(path, config)
	folder.endLife()
	if err := folder.lockFolder(true); err != nil {
		return nil, err
	}
	t := &target{dir: folder.dir, manifest: &folder.manifest}
	var err error
	if t.state, err = t.manifest.Load(); errors.Is(err, fs.ErrNotExist) {
		err = folder.prepareFolder(true)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *target) close() { t.dir.Close() }

// build has fill add files, and then makes the tree that it returns the store.
// The identity says whose store that is, unless the folder already does.
func (t *target) build(identity manifest.State, fill func() (*tree.Tree, error)) error {
	if err := t.claim(identity); err != nil {
		return err
	}
	state := *t.state
	err := guarded(func() error {
		built, err := fill()
		if err == nil {
			err = t.record(&state, built)
		}
		return err
	})
	for _, file := range t.values.All() {
		file.Close()
	}
	if err == nil {
		err = t.save(&state)
	}
	if errors.Is(err, files.ErrUnsynced) {
		return err // either manifest may be the one that lasts
	}
	t.sweep()
	return err
}

// claim marks an empty folder as ours, and clears away an interrupted attempt.
func (t *target) claim(identity manifest.State) error {
	if t.state == nil {
		if err := t.dir.Folder.SyncParent(); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		identity.Incomplete, identity.Closed, identity.Tree = true, true, tree.New().Encode()
		t.state = &identity
	}
	t.dir.Key, t.dir.Seed = t.state.DataKey, t.state.Seed
	if err := t.adopt(t.state); err != nil {
		return err
	}
	// Even an old manifest is saved anew. After a kill or a failed sync it may
	// not be durable, and a power cut could bring back one that needs more files.
	err := t.save(t.state)
	if errors.Is(err, vfs.ErrNoSpace) && t.dir.Sync() == nil {
		t.sweep() // the leftovers may be what filled the disk
		err = t.save(t.state)
	}
	if err == nil {
		t.sweep()
	}
	return err
}

func (t *target) save(state *manifest.State) error {
	if err := t.manifest.Save(state); err != nil {
		return err
	}
	return t.adopt(state)
}

// adopt takes state as what the manifest says.
func (t *target) adopt(state *manifest.State) error {
	listed, err := decodeTree(t.dir, state)
	if err != nil {
		return err
	}
	t.state, t.named = state, map[string]bool{}
	for s := range listed.Slices() {
		t.named[s.Table.Name()] = true
	}
	for _, v := range state.Values {
		t.named[v.Ref.Name(files.Values)] = true
	}
	return nil
}

// sweep removes the store's own files that the manifest does not name. What it
// cannot, such as a link to a file that Windows has mapped, is left for the next
// backup or Open.
func (t *target) sweep() {
	names, _ := t.dir.Folder.List()
	for _, name := range names {
		if files.IsOwn(name) && !t.named[name] {
			_ = t.dir.Remove(name)
		}
	}
}

// record makes state that of a closed store with the given tree.
func (t *target) record(state *manifest.State, built *tree.Tree) error {
	live := table.ValueRefs{}
	for _, one := range sortedTables(built) {
		refs, err := one.ValueRefs()
		if one.Close(); err != nil {
			return err
		}
		for file, bytes := range refs {
			live[file] += bytes
		}
	}
	state.Incomplete, state.Closed, state.LastNumber = false, true, t.dir.LastNumber.Load()
	state.Tree, state.Values = built.Encode(), nil
	for _, file := range t.values.All() {
		state.Values = append(state.Values,
			manifest.ValueFile{Ref: file.Ref, Bytes: file.Size(), LiveBytes: live[file.Ref.Number], Finished: true})
	}
	return nil
}

// write turns rows of the source into a run here, large values and all.
func (t *target) write(ctx context.Context, source *Engine, rewrite tree.Rewrite) (*tree.Run, error) {
	trees := tree.Config{Dir: t.dir, Values: &source.ledger.files, Sizes: source.config.Sizes}
	rewrite.Moves = func(*blob.File, blob.Pointer) bool { return true }
	out, err := trees.Write(ctx, rewrite)
	if err != nil {
		return nil, err
	}
	t.values.Add(out.Values...)
	return &out.Run, nil
}
