package engine

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
)

// trash is the files that the durable manifest no longer names. Each waits
// here until no view that has it is in use.
type trash struct {
	mu    sync.Mutex
	files []discarded
}

type discarded struct {
	name  string
	bytes int64
	// The bases from born up to died have the file.
	born, died uint64
	close      func() // or nil
}

func (t *trash) add(file discarded) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.files = append(t.files, file)
}

func (t *trash) size() (count int, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, file := range t.files {
		bytes += file.bytes
	}
	return len(t.files), bytes
}

// take removes and returns the files that no view in use has.
func (t *trash) take(vs *views) (free []discarded) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.files) == 0 {
		return nil
	}
	var bases []uint64
	for _, v := range vs.inUse {
		bases = append(bases, v.number)
	}
	slices.Sort(bases)
	t.files = slices.DeleteFunc(t.files, func(file discarded) bool {
		if i, _ := slices.BinarySearch(bases, file.born); i < len(bases) && bases[i] < file.died {
			return false
		}
		free = append(free, file)
		return true
	})
	return free
}

func (e *Engine) emptyTrash() {
	for _, file := range e.trash.take(&e.views) {
		if file.close != nil {
			file.close()
		}
		e.remove(file.name)
	}
}

// remove deletes a file that nothing needs. If it cannot, the next Open does.
func (e *Engine) remove(name string) {
	if err := e.dir.Remove(name); err != nil {
		e.log(slog.LevelWarn, "cannot remove an unused file", slog.Any("error", err))
	}
}

// sweep removes the files that a crash left behind. It runs once, before this
// process creates any file, and not in Open, which would then take time in
// proportion to the size of the store.
func (e *Engine) sweep() {
	// If the store's creator was killed, its first manifest may not be durable,
	// and a file that outlived it would make the folder look damaged.
	if e.dir.LastNumber.Load() == 0 && e.check(e.dir.Sync()) != nil {
		return
	}
	names, err := e.dir.Folder.List()
	if err != nil {
		e.log(slog.LevelWarn, "cannot look for unused files", slog.Any("error", err))
		return
	}
	named := map[string]bool{}
	for s := range e.views.latest.Load().tree().Slices() {
		named[s.Table.Name()] = true
	}
	for _, file := range e.ledger.files.All() {
		named[file.Name()] = true
	}
	for _, segment := range e.recorded.logs {
		named[segment.Name()] = true
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return named[name] || !files.IsOwn(name) && name != manifest.NextName
	})
	// After a kill the manifest itself may not be durable yet, and a power cut
	// could bring back an older one that needs these files.
	if len(names) == 0 || e.check(e.dir.Sync()) != nil {
		return
	}
	for _, name := range names {
		e.remove(name)
	}
}
