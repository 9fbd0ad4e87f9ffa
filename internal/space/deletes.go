package space

import (
	"fmt"

	"github.com/dreydb/drey/internal/vfs"
)

// deleteBudget is what has happened on a full disk since deletes were last merged.
type deleteBudget struct {
	merged   bool // there has been an attempt to merge them
	admitted int64
	// credit is what deletes may take although the room to merge them is not
	// certain. The worst case seldom comes, and a merge has just succeeded.
	credit int64
}

// Claim says how much of the last room a transaction may take.
type Claim uint8

// The claims, from the weakest.
const (
	// MayFree is that of a transaction which is not known to free what it adds.
	MayFree Claim = iota
	// Frees is that of one which does.
	Frees
	// FreesUnmerged is that of a few range deletes, which drop whole tables with
	// no merge. It is for when merging has failed.
	FreesUnmerged
)

// AdmitDeletes decides whether a transaction that Admit has refused may take so
// many bytes of the reserve. If not, merging the earlier deletes may make room.
func (r *Reserve) AdmitDeletes(bytes int64, claim Claim) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.measure(0)
	switch {
	case bytes <= r.slack(n):
	case claim >= Frees && bytes <= r.deletes.credit:
		r.deletes.credit -= bytes
	case claim == FreesUnmerged && bytes <= n.floor:
	default:
		return fmt.Errorf("%w: %s has %d bytes free, too few to merge these deletes; "+
			"delete fewer keys at a time or a whole range, end any open transaction, or make room", vfs.ErrNoSpace, r.set.Dir.Path, r.room(n))
	}
	r.deletes.admitted += bytes
	r.release()
	return nil
}

// slack returns the room beyond what it takes to flush and merge.
func (r *Reserve) slack(n needs) int64 { return r.room(n) - n.floor - n.flush - n.merge }

// MergeDue reports whether over half of the room for deletes is gone, and a merge
// may bring it back.
func (r *Reserve) MergeDue() bool {
	if !r.Full() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.measure(0)
	if !r.deletes.merged && r.slack(n) < n.forDeletes()/2 {
		return true
	}
	return r.deletes.admitted > max(r.slack(n), r.deletes.credit, 0)
}

// Merged records an attempt to flush and merge every delete so far.
func (r *Reserve) Merged(succeeded bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deletes = deleteBudget{merged: true}
	if succeeded {
		n := r.measure(0)
		r.deletes.credit = (r.room(n) - n.floor) / 2
	}
}

// Room returns how much more the store may write, with the reserve.
func (r *Reserve) Room() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.quota {
		return r.reportedFree() + r.Held()
	}
	return r.room(r.measure(0))
}

func (r *Reserve) room(n needs) int64 {
	free := r.reportedFree() + r.Held()
	if r.quota && r.Full() {
		return min(free, max(r.limit-n.used, r.Held()))
	}
	return free
}

// CheckFloor returns vfs.ErrNoSpace if files that a merge has just written leave
// too little for even a range delete. The merge must then give them up.
func (r *Reserve) CheckFloor() error {
	if r.fileBytes.Load() == 0 && !r.Full() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reportedFree()+r.Held() < r.measure(0).floor {
		return fmt.Errorf("%w: a merge would take the last bytes of %s", vfs.ErrNoSpace, r.set.Dir.Path)
	}
	return nil
}
