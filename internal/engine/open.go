package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// Open opens the store in path, and creates it if need be. After a clean Close
// it reads the manifest and nothing else.
func Open(path string, config Config) (*Engine, error) {
	e := newEngine(path, config)
	if err := e.lockFolder(!config.ReadOnly); err != nil {
		return nil, err
	}
	if err := guarded(e.load); err != nil {
		e.releaseFiles()
		return nil, err
	}
	if !config.ReadOnly && !config.Manual {
		e.work.Add(1)
		go e.settle()
	}
	return e, nil
}

func newEngine(path string, config Config) *Engine {
	config.Table.Overlap = config.Table.Overlap && !config.Manual
	e := &Engine{config: config, halted: make(chan struct{})}
	e.dir = &files.Dir{Path: path, Limits: config.Files, Packer: compress.NewPacker(config.Compression, config.CompressorBytes)}
	e.manifest = manifest.File{Dir: e.dir, Key: config.Key}
	e.journal.done.L = &e.journal.mu
	e.recorded.born = map[*table.Table]uint64{}
	e.settler.wakeup, e.settler.samples = make(chan struct{}, 1), make(chan sample, 64)
	e.settler.noteNewRun()
	e.life, e.endLife = context.WithCancel(context.Background())
	e.show(&base{tables: tree.Listed(tree.New())})
	return e
}

// show publishes a base before there are any transactions.
func (e *Engine) show(b *base) {
	v := &view{base: b}
	e.views.latest.Store(v)
	e.views.visible.Store(v)
}

// lockFolder locks the folder, once it has seen that it holds a store or that
// one may be made there: on some systems locking leaves a file.
func (e *Engine) lockFolder(create bool) (err error) {
	disk, path := e.config.FS, e.dir.Path
	e.dir.Folder, err = disk.OpenFolder(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return fmt.Errorf("drey: there is no store in %s: %w", path, fs.ErrNotExist)
		}
		if err := disk.MakeDir(path); err != nil {
			return err
		}
		e.dir.Folder, err = disk.OpenFolder(path)
	}
	if err != nil {
		return fmt.Errorf("drey: a store is a folder, and this cannot be read as one: %w", err)
	}
	if _, err = e.dir.Folder.Size(manifest.Name); err != nil {
		err = e.prepareFolder(create)
	}
	if err == nil {
		err = e.dir.Folder.Lock(e.config.ReadOnly)
	}
	if err != nil {
		e.dir.Close()
	}
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%w; close it in the program that has it open", err)
	}
	return err
}

// prepareFolder checks a folder in which no manifest could be opened.
func (e *Engine) prepareFolder(create bool) error {
	path := e.dir.Path
	names, err := e.dir.Folder.List()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("drey: a store is a folder, and this cannot be read as one: %w", err)
	case slices.Contains(names, manifest.Name):
		return nil // it has just appeared, or reading it will say what is wrong
	case slices.ContainsFunc(names, files.IsOwn):
		return seal.Corruptf(e.dir.Join(manifest.Name), "the file is missing")
	}
	if !create {
		return fmt.Errorf("drey: there is no store in %s: %w", path, fs.ErrNotExist)
	}
	if i := slices.IndexFunc(names, isForeign); i >= 0 {
		return fmt.Errorf("drey: %s is not a store: it holds %q; choose an empty or a new folder", path, names[i])
	}
	return nil
}

// isForeign reports whether a name in a folder with no manifest is somebody
// else's, and not litter or what is left of an attempt to create a store.
func isForeign(name string) bool {
	switch strings.ToLower(name) {
	case strings.ToLower(vfs.LockName), manifest.NextName,
		".ds_store", "lost+found", "thumbs.db", "desktop.ini", ".gitkeep", ".keep", ".gitignore", ".directory", ".localized",
		".trashes", ".spotlight-v100", ".fseventsd", ".snapshot", ".zfs", "@eadir", "$recycle.bin", "system volume information":
		return false
	}
	return !strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".nfs") && !strings.HasPrefix(name, ".Trash-")
}

func (e *Engine) load() error {
	state, err := e.manifest.Load()
	if errors.Is(err, fs.ErrNotExist) {
		if err := e.prepareFolder(!e.config.ReadOnly); err != nil {
			return err
		}
		return e.create()
	}
	if err != nil {
		return err
	}
	if state.Incomplete {
		return fmt.Errorf("%w: %s is a backup or a salvage that was interrupted before it was complete; run that again", seal.ErrCorrupt, e.dir.Path)
	}
	e.id, e.recorded.backupOf = state.Store, state.BackupOf
	e.dir.Key, e.dir.Seed = state.DataKey, state.Seed
	e.dir.LastNumber.Store(state.LastNumber)
	e.counters.manifestBytes.Store(e.manifest.Bytes)
	tables, err := listTables(e.dir, state)
	if err != nil {
		return err
	}
	e.recorded.logs, e.recorded.closed, e.recorded.lastRun = state.Logs, state.Closed, tables.LastRun()
	e.show(&base{tables: tables})
	e.loadValues(state.Values)

	if !state.Closed {
		if err := e.recover(); err != nil {
			return err
		}
	}
	if e.config.Preload {
		return e.preload()
	}
	return nil
}

func listTables(dir *files.Dir, state *manifest.State) (*tree.Listing, error) {
	tables, ok := tree.List(dir, state.Tree)
	if !ok {
		return nil, seal.Corruptf(dir.Join(manifest.Name), "its list of tables is malformed")
	}
	return tables, nil
}

func decodeTree(dir *files.Dir, state *manifest.State) (*tree.Tree, error) {
	tables, err := listTables(dir, state)
	if err != nil {
		return nil, err
	}
	return tables.Tree(), nil
}

func (e *Engine) loadValues(listed []manifest.ValueFile) {
	all := make([]*blob.File, len(listed))
	for i, v := range listed {
		all[i] = blob.NewFile(e.dir, v.Ref, v.Bytes, v.Finished)
		e.ledger.accounts = append(e.ledger.accounts, &account{file: all[i], live: v.LiveBytes, wanted: true, listed: true})
	}
	e.ledger.files.Add(all...)
}

func (e *Engine) create() error {
	random := seal.NewID()
	e.id = seal.NewID()
	if e.dir.Seed = binary.LittleEndian.Uint64(random[:]); e.config.Key != nil {
		e.dir.Key = seal.NewKey()
	}
	// Whoever made the folder may not have synced its name. Not being allowed
	// to read the parent is no reason to refuse.
	if err := e.dir.Folder.SyncParent(); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return e.apply(edit{closing: true})
}

// Rekey seals the manifest of a closed store, and with it the key to all the
// other files, under a new key. A crash leaves one key or the other in force.
func Rekey(path string, config Config, newKey []byte) error {
	e := newEngine(path, config)
	defer e.endLife()
	if err := e.lockFolder(false); err != nil {
		return err
	}
	defer e.dir.Close()
	state, err := e.manifest.Load()
	if err == nil {
		e.manifest.Key = newKey
		err = e.manifest.Save(state)
	}
	return err
}
