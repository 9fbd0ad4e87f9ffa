package version

import (
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
)

// A backup's folder opens as a store, which may then merge its tables. The earlier backups
// in the folder must outlast that, so the files that they name are spared until the
// store's first commit, after which it is no backup any more.

// BackupFiles returns the names of the files of some backups.
func BackupFiles(dir *files.Dir, backups []manifest.Backup) (map[string]bool, error) {
	names := map[string]bool{}
	for _, b := range backups {
		tables, err := ListTables(dir, b.Tree)
		if err != nil {
			return nil, err
		}
		for name := range (&Version{Tables: tables, Values: b.Values}).files() {
			names[name] = true
		}
	}
	return names, nil
}

// spares reports whether an earlier backup needs a file.
func (s *Set) spares(name string) bool {
	spared := s.spared.Load()
	return spared != nil && (*spared)[name]
}

// stopSparing retires the files that only earlier backups had, once a version has none.
func (s *Set) stopSparing(v *Version) {
	if v.IsBackup {
		return
	}
	spared := s.spared.Swap(nil)
	if spared == nil {
		return
	}
	named := map[string]bool{}
	for name := range v.files() {
		named[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(*spared)) {
		if !named[name] {
			s.obsolete.add(obsoleteFile{name: name, died: v.Number})
		}
	}
}
