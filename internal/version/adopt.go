package version

import (
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/manifest"
)

// Adopt is a follower's Apply: it makes a manifest that the writer has saved the current
// version. Files that stay keep their mappings. It does not call Publish, so the caller
// must show the version to readers before it next calls Collect.
func (s *Set) Adopt(state *manifest.State, manifestBytes int64) (*Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables, err := s.folder.Tables(state.Tree)
	if err != nil {
		return nil, err
	}
	old := s.Current().Tree()
	tables.Share(old)
	next := newVersion(state, tables, manifestBytes)
	s.Dir.LastNumber.Store(state.LastNumber)
	dropped := s.Values.adopt(state.Values, next.Number)
	s.current.Store(next)
	s.noteTables(next.Tree().TablesNotIn(old), old.TablesNotIn(next.Tree()), next.Number)
	s.Values.retire(dropped, next.Number)
	return next, nil
}

// adopt makes the files those of a manifest, and returns the ones that it lacks.
func (vs *ValueFiles) adopt(listed []manifest.ValueFile, born uint64) (dropped []*ValueFile) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	before := make(map[uint64]*ValueFile, len(vs.all))
	for _, file := range vs.all {
		before[file.Ref.Number] = file
	}
	var added []*blob.File
	all := make([]*ValueFile, len(listed))
	for i, v := range listed {
		file := before[v.Ref.Number]
		delete(before, v.Ref.Number)
		if file == nil {
			file = vs.fromManifest(v)
			file.born, added = born, append(added, file.File)
		}
		file.liveBytes = v.LiveBytes
		file.Grow(v.Bytes, v.Finished)
		all[i] = file
	}
	dropped = slices.DeleteFunc(vs.all, func(file *ValueFile) bool { return before[file.Ref.Number] == nil })
	vs.all = all
	vs.Files.Add(added...)
	return dropped
}
