package version

import (
	"errors"
	"io/fs"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
)

// A manifest that carries a new commit says that the store is closed, and Open syncs
// nothing in a closed store. After a kill or a failed sync, it could then show a
// commit that a power cut would take back. So an empty file marks the folder from
// before that manifest is renamed until it is durable, and a store with the mark is
// recovered. The mark itself needs no sync: whatever a power cut leaves is durable.

// unsyncedName is the mark's name. No other file has number 0, and like any file
// that no manifest names, one that is left behind is swept away.
var unsyncedName = files.Ref{}.Name(files.Reserve)

// saveMarked marks the folder, and saves a state that names no new file. The caller
// discards the mark.
func (s *Set) saveMarked(state *manifest.State) error {
	mark, err := s.Dir.Folder.Create(unsyncedName, manifest.Name)
	if err != nil {
		return err
	}
	_ = mark.Close() // nothing was written to it
	return s.folder.Manifest.SaveSameFiles(state)
}

// IsClosed reports whether the store has nothing to recover, given its manifest.
func (f *Folder) IsClosed(state *manifest.State) (bool, error) {
	if !state.Closed || len(state.Carried) == 0 {
		return state.Closed, nil
	}
	_, err := f.Dir.Folder.Size(unsyncedName)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}
