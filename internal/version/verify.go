package version

import (
	"errors"
	"io/fs"
	"iter"
	"slices"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// A descriptor or a mapping goes on working when its file is removed, and a copy
// of a live store may lack files from the start. The checks here keep a store from
// acknowledging commits that the next Open could not find.

// notYetChecked is a nil error, which Set.unready points to until Prepare.
var notYetChecked error

// Prepare must succeed before anything is written. It verifies that the folder
// has every file, and removes those that a crash left behind. After a success it
// costs nothing, until Verify finds a fault. It is not part of Load, which would
// then take time in proportion to the size of the store.
func (s *Set) Prepare() error {
	if s.Prepared() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Prepared() {
		return nil
	}
	err := s.prepareLocked()
	if err != nil {
		s.unready.Store(&err)
		return err
	}
	s.unready.Store(nil)
	s.readers.Changed()
	return nil
}

// Prepared reports whether Prepare has nothing to do.
func (s *Set) Prepared() bool { return s.unready.Load() == nil }

// Err returns why Prepare or Verify last failed, until Prepare succeeds.
func (s *Set) Err() error {
	if err := s.unready.Load(); err != nil {
		return *err
	}
	return nil
}

// Recheck is Err, but first looks whether the fault has been mended.
func (s *Set) Recheck() error {
	if s.Err() == nil {
		return nil
	}
	return s.Prepare()
}

func (s *Set) prepareLocked() error {
	for name, size := range s.Current().files() {
		if err := s.Dir.CheckSize(name, size); err != nil {
			return err
		}
	}
	if err := s.checkManifest(); err != nil || s.swept {
		return err
	}
	return s.sweep()
}

// files yields the name and the least size of each file but the manifest.
func (v *Version) files() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for s := range v.Tree().Slices() {
			if !yield(s.Table.Name(), s.Table.FileBytes) {
				return
			}
		}
		for _, file := range v.Values {
			if !yield(file.Ref.Name(files.Values), file.Bytes) {
				return
			}
		}
		for _, segment := range v.Logs {
			if !yield(segment.Name(), 0) {
				return
			}
		}
	}
}

// sweep removes the files that no manifest names. This process has made none yet.
func (s *Set) sweep() error {
	names, err := s.Dir.Folder.List()
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for name := range s.Current().files() {
		named[name] = true
	}
	if earlier := s.Current().Backups.Earlier; len(earlier) > 0 {
		spared, err := BackupFiles(s.Dir, earlier)
		if err != nil {
			return err
		}
		s.spared.Store(&spared)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return named[name] || s.spares(name) || !files.IsOwn(name) && name != manifest.NextName
	})
	// After a kill the manifest itself may not be durable yet. A power cut could
	// bring back an older one that needs these files, or, if the store's creator
	// was killed, leave our new files with none, which looks like damage.
	if len(names) > 0 || s.Dir.LastNumber.Load() == 0 {
		if err := s.Dir.Sync(); err != nil {
			return err
		}
	}
	for _, name := range s.adoptCopies(names) {
		if name == manifest.NextName {
			_ = s.Dir.Remove(name) // the next save does, and a later try could remove that one's
		} else if !s.keepStray(name) {
			s.remove(name)
		}
	}
	s.swept = true
	return nil
}

// Verify looks again, at less cost than Prepare, whether the folder has every
// file. If it has not, writing is refused until Prepare succeeds.
func (s *Set) Verify() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Prepared() {
		return nil
	}
	err := s.checkNames()
	if err == nil {
		err = s.checkManifest()
	}
	if err == nil || vfs.IsTransient(err) {
		return nil // a shortage says nothing of the folder
	}
	s.unready.Store(&err)
	return err
}

func (s *Set) checkNames() error {
	names, err := s.Dir.Folder.List()
	if errors.Is(err, fs.ErrNotExist) {
		return seal.Corruptf(s.Dir.Path, "the folder was removed while the store was open")
	}
	if err != nil {
		return err
	}
	for name := range s.Current().files() {
		if _, found := slices.BinarySearch(names, name); !found {
			// A listing may miss a name while others come and go.
			if err := s.Dir.CheckSize(name, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkManifest fails if another manifest has taken the place of ours. One that
// is merely gone is written again, since all that it said is still in memory.
func (s *Set) checkManifest() error {
	err := s.folder.Manifest.CheckIdentity()
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !s.swept {
		return s.Dir.Missing(manifest.Name) // and the files there may be anybody's
	}
	return s.applyLocked(Edit{})
}

// CheckManifest reads the whole manifest again, and verifies that it is ours.
func (s *Set) CheckManifest() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	reader := manifest.File{Dir: s.Dir, Key: s.folder.Manifest.Key}
	state, err := reader.Load()
	if err == nil {
		err = s.folder.Manifest.CheckIdentity()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.Dir.Missing(manifest.Name)
	case err != nil:
		return err
	case !s.inDoubt.Load() && !slices.Equal(state.Tree, s.Current().Tree().Encode()):
		return seal.Corruptf(s.Dir.Join(manifest.Name), "its list of tables is not the one in memory")
	case !s.inDoubt.Load() && !slices.Equal(state.Carried, s.Current().Carried):
		return seal.Corruptf(s.Dir.Join(manifest.Name), "the rows that it carries are not those in memory")
	}
	return nil
}
