package space

import "github.com/dreydb/drey/internal/tree"

// needs is what a store takes of the disk, and what it would take to shrink it.
type needs struct {
	// stored is the size of its data, flushed or not, and used that of all its
	// files but the reserve.
	stored, used int64
	// floor is the room to log and flush a range delete, and to save manifests.
	floor int64
	flush int64 // the room to flush all that is in memory
	merge int64 // the most that a merge holds twice at any moment
}

const maxShareBytes = 128 << 20

// forDeletes returns the least room that the reserve has for deletes to take.
func (n needs) forDeletes() int64 { return minBytes + min(n.stored/4, maxShareBytes)/4 }

// reserve returns the room to delete a good part of the store, and merge that.
func (n needs) reserve() int64 {
	return n.floor + n.flush + max(minBytes+min(n.stored/4, maxShareBytes), n.merge+n.forDeletes())
}

// measure returns the store's needs with one more commit.
func (r *Reserve) measure(commitBytes int64) needs {
	memtableBytes, logBytes := r.config.Unflushed()
	survey, manifestBytes := r.set.Survey(0), r.set.Current().ManifestBytes
	_, obsoleteBytes := r.set.Obsolete()
	n := needs{
		used:  survey.Bytes() + obsoleteBytes + logBytes + manifestBytes,
		floor: minBytes/4 + 2*manifestBytes,
		flush: memtableBytes + commitBytes,
	}
	n.stored = survey.Bytes() + n.flush
	n.merge = mergeBytes(survey, n.flush, r.sizes())
	return n
}

// mergeBytes returns the room to merge everything. A table is freed only when a
// merge has passed all of it, so at worst one of each run is held twice, beside
// the output of the step under way. A value file's survivors are held twice too.
func mergeBytes(survey *tree.Survey, flushBytes int64, sizes tree.Sizes) int64 {
	tables := sizes.StepBytes + min(flushBytes, sizes.Table.TableBytes)
	for _, run := range survey.Tree.Runs {
		var largest int64
		for _, s := range run.Slices {
			largest = max(largest, s.Table.FileBytes)
		}
		tables += largest
	}
	var values int64
	for _, use := range survey.Values {
		values = max(values, min(use.Live, use.Bytes))
	}
	return min(tables, survey.TableBytes+flushBytes, tightDiskBytes/2) + min(values, tightDiskBytes/8)
}
