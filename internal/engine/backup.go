package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Backup makes the folder at path a closed store with what a reader sees now.
// It takes no lock that a commit holds for long, and does not flush.
func (e *Engine) Backup(ctx context.Context, path string) error {
	return e.call(ctx, func(ctx context.Context) error { return e.backup(ctx, path, false) })
}

// Checkpoint is Backup through hard links, where they can be made.
func (e *Engine) Checkpoint(path string) error {
	return e.call(context.Background(), func(ctx context.Context) error { return e.backup(ctx, path, true) })
}

// backup is a Backup under way. Tables and value files keep their identities,
// so a name that the target's manifest has is a file that need not be copied.
type backup struct {
	*target
	source *Engine
	view   *view
	link   bool
	copied map[string]bool // by name; these have yet to be verified
	buf    []byte
}

func (e *Engine) backup(ctx context.Context, path string, link bool) error {
	t, err := e.openBackup(path)
	if err != nil {
		return err
	}
	defer t.close()
	held := e.pin(&e.views.visible)
	held.background.Store(true)
	defer held.release()
	t.dir.Packer = e.dir.Packer
	t.dir.LastNumber.Store(e.dir.LastNumber.Load()) // above every file of the view

	b := &backup{target: t, source: e, view: held.view, link: link, copied: map[string]bool{}}
	identity := manifest.State{Store: seal.NewID(), BackupOf: e.id, DataKey: e.dir.Key, Seed: e.dir.Seed}
	if err := t.build(identity, func() (*tree.Tree, error) { return b.fill(ctx) }); err != nil {
		return fmt.Errorf("%w (in a backup of %s to %s)", err, e.dir.Path, path)
	}
	return nil
}

// openBackup locks a folder that is empty, or an unchanged backup of this store.
func (e *Engine) openBackup(path string) (*target, error) {
	config := e.config
	if config.BackupFS != nil {
		config.FS = config.BackupFS
	} else if path == e.dir.Path {
		return nil, fmt.Errorf("drey: %s is the store itself; choose another folder for its backup", path)
	}
	t, err := openTarget(path, config)
	switch {
	case errors.Is(err, manifest.ErrWrongKey):
		return nil, fmt.Errorf("%w: %s holds a store that this store's key does not open; "+
			"if it is a backup from before a change of key, rekey it too, or else choose a new folder", manifest.ErrWrongKey, path)
	case err != nil:
		return nil, fmt.Errorf("%w (in the folder for the backup)", err)
	case t.state == nil || t.state.BackupOf == e.id:
		return t, nil
	}
	t.close()
	if t.state.BackupOf != (seal.ID{}) {
		return nil, fmt.Errorf("drey: %s is a backup of another store; choose a new folder", path)
	}
	return nil, fmt.Errorf("drey: %s is a store in its own right, or a backup that has been written to since; choose a new folder", path)
}

func (b *backup) fill(ctx context.Context) (*tree.Tree, error) {
	if err := b.bringFiles(ctx); err != nil {
		return nil, err
	}
	copied, err := decodeTree(b.dir, &manifest.State{Tree: b.view.tree().Encode()})
	if err != nil {
		return nil, err
	}
	for _, t := range sortedTables(copied) {
		if err := b.verify(ctx, t); errors.Is(err, seal.ErrCorrupt) {
			return nil, fmt.Errorf("%w; that file is a copy, so check the store that it came from", err)
		} else if err != nil {
			return nil, err
		}
	}
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: b.view.tree().Runs}
	if b.view.expiring() {
		rewrite.Now = b.source.now()
	}
	rewrite.Rows.Reset(row.All)
	rewrite.Rows.AddMemtable(b.view.active, table.Lazy)
	rewrite.Rows.AddMemtable(b.view.frozen, table.Lazy)
	newest, err := b.write(ctx, b.source, rewrite)
	if err != nil {
		return nil, err
	}
	return tree.New(append([]*tree.Run{newest}, copied.Runs...)...), nil
}

// bringFiles gives the target the view's tables, and the files that they point into.
func (b *backup) bringFiles(ctx context.Context) error {
	needed := table.ValueRefs{}
	for _, t := range sortedTables(b.view.tree()) {
		refs, err := t.ValueRefs()
		if err == nil {
			err = b.bring(ctx, t.Ref, files.Table, t.FileBytes, true)
		}
		if err != nil {
			return err
		}
		maps.Copy(needed, refs)
	}
	return b.bringValues(ctx, needed)
}

func (b *backup) bringValues(ctx context.Context, needed table.ValueRefs) error {
	var brought []*blob.File
	finished := map[uint64]bool{}
	for _, file := range b.source.ledger.files.All() {
		if needed[file.Ref.Number] == 0 {
			continue
		}
		// A file that is still growing would have to be copied again next time.
		// One that cannot be finished serves all the same: tables point only
		// into its durable part. The source's next writer hears of the failure.
		if !file.Finished() {
			_ = b.source.finishStream()
		}
		finished[file.Ref.Number] = file.Finished() // before Size, which is final only then
		brought = append(brought, blob.NewFile(b.dir, file.Ref, file.Size(), true))
	}
	recorded := b.link && len(brought) > 0 && b.source.recordFinished() == nil
	for _, file := range brought {
		if err := b.bring(ctx, file.Ref, files.Values, file.Size(), recorded && finished[file.Ref.Number]); err != nil {
			return err
		}
	}
	b.values.Add(brought...)
	return nil
}

// recordFinished makes the durable manifest say which value files are finished.
// Recovery cuts any other back to its recorded size, and with it every hard link.
func (e *Engine) recordFinished() error {
	e.editing.Lock()
	defer e.editing.Unlock()
	if e.config.ReadOnly || e.recorded.closed {
		return e.dir.Sync() // the manifest says so, but a kill may have left it unsynced
	}
	return e.applyLocked(edit{})
}

// bring makes sure that the target has the first size bytes of a file. It links
// only to one that is final: that the source will never change, even after a crash.
func (b *backup) bring(ctx context.Context, ref files.Ref, kind files.Kind, size int64, final bool) error {
	name := ref.Name(kind)
	if err := ctx.Err(); err != nil {
		return err
	}
	if b.dir.NewReader(ref, kind).CheckSize(size) == nil {
		// If no manifest names it, it is a leftover that could not be removed. A
		// file gets this name only once it is synced, but may not be verified.
		b.copied[name] = !b.named[name]
		return nil
	}
	if b.link && final && b.dir.Folder.Link(b.source.dir.Folder, name) == nil {
		return b.dir.NewReader(ref, kind).CheckSize(size)
	}
	// The name may be that of a shorter file, which the last backup still needs.
	out, err := b.dir.Create(kind)
	if err != nil {
		return err
	}
	err = b.copy(ctx, out, b.source.dir.NewReader(ref, kind), size)
	if out.Close(); err != nil {
		return err
	}
	b.copied[name] = true
	return b.dir.Folder.Rename(out.Name, name)
}

func (b *backup) copy(ctx context.Context, out *files.Writer, in *files.Reader, size int64) (err error) {
	defer in.Close()
	for out.Size() < size {
		if err := ctx.Err(); err != nil {
			return err
		}
		if b.buf, err = in.Read(b.buf, out.Size(), min(int64(b.source.config.Table.BufferBytes), size-out.Size())); err != nil {
			return err
		}
		if err := out.Write(b.buf); err != nil {
			return err
		}
	}
	return out.Sync()
}

// verify checks a table of the target if it was copied, and its values that
// were. Damage to the source must not replace the last good backup.
func (b *backup) verify(ctx context.Context, t *table.Table) error {
	defer t.Close()
	refs, err := t.ValueRefs()
	if err != nil {
		return err
	}
	fresh := map[uint64]bool{}
	for _, file := range b.values.All() {
		if refs[file.Ref.Number] > 0 && b.copied[file.Name()] {
			fresh[file.Ref.Number] = true
		}
	}
	if !b.copied[t.Name()] && len(fresh) == 0 {
		return nil
	}
	return t.Check(func(r *row.Row) error {
		if err := ctx.Err(); err != nil || !r.Kind.IsPointer() {
			return err
		}
		file, pointer, err := b.values.Resolve(r.Body())
		if err == nil && fresh[pointer.File] {
			err = file.Verify(pointer)
		}
		return err
	})
}

// sortedTables returns a tree's tables, in an order that is the same each time.
func sortedTables(t *tree.Tree) []*table.Table {
	return slices.SortedFunc(maps.Keys(t.Tables()), table.ByNumber)
}
