package version

import (
	"slices"

	"github.com/dreydb/drey/internal/blob"
)

// Share adds a finished file to the holds of a write set, which may then point at a
// value that other rows do too. It reports false if it is too late: a merge has dropped
// the file, which only pinned versions still have.
func (vs *ValueFiles) Share(file *blob.File, by *Holds) bool {
	vs.set.mu.Lock() // so that no edit is between its plan to drop the file and doing so
	defer vs.set.mu.Unlock()
	vs.mu.Lock()
	defer vs.mu.Unlock()
	i := slices.IndexFunc(vs.all, func(counted *ValueFile) bool { return counted.File == file })
	switch {
	case i < 0:
		return false
	case slices.Contains(*by, vs.all[i]):
		return true
	case vs.set.inDoubt.Load(): // the manifest on disk may be one that drops it
		return false
	}
	vs.all[i].holds++
	*by = append(*by, vs.all[i])
	return true
}
