package backup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
)

// History holds changes and not old states, so going back to a commit means starting from
// an earlier backup and applying the history of a later one. A folder therefore keeps a few
// earlier backups beside the newest, which share the files that they have in common. Each
// is linked to the one before if its history has every commit between the two.
//
// One that the next one's history spans is not needed, so those that stay are about a
// period apart. The oldest goes once the next is older than the period too. A store whose
// history reaches back to its first commit gets the empty store as its first backup.

// maxBackups bounds a folder whose history keeps having holes.
const maxBackups = 8

// nextBackups returns what a folder is to say of its backups, once rows is the newest.
func nextBackups(folder *manifest.State, rows *snapshot.Snapshot, now time.Time) (next manifest.Backups, err error) {
	next.Newest = manifest.Stamp{Committed: now, Taken: now}
	if rows.History.Period == 0 {
		return next, nil
	}
	var earlier []manifest.Backup
	if folder != nil && !folder.Incomplete {
		earlier = slices.DeleteFunc(slices.Clone(folder.AllBackups()), func(b manifest.Backup) bool {
			isAhead := b.Commits.Floor == rows.Commits.Floor && b.Commits.Last > rows.Commits.Last
			return isAhead || b.Commits.Provisional || b.Taken.IsZero()
		})
	}
	committed, known, err := history.TimeOf(rows, rows.Commits.Last)
	switch last := len(earlier) - 1; {
	case err != nil:
		return next, err
	case known && !rows.Commits.JustRestored():
		next.Newest.Committed = committed
	case last >= 0 && earlier[last].Commits.Last == rows.Commits.Last:
		next.Newest.Committed = earlier[last].Committed
	}
	if next.Newest.Committed.After(now) {
		next.Newest.Taken = next.Newest.Committed
	}
	earlier, next.Newest.Linked, err = link(earlier, rows)
	next.Earlier = dropOld(earlier, &next.Newest, rows.Commits.Last, now.Add(-rows.History.Period))
	return next, err
}

// link finds the oldest backup that the history of rows reaches back to, and drops those
// after it. It drops none from before a restore, since rows may lack their last commits.
func link(earlier []manifest.Backup, rows *snapshot.Snapshot) (kept []manifest.Backup, linked bool, err error) {
	first := len(earlier) - 1
	for first > 0 && earlier[first].Commits.Floor == rows.Commits.Floor {
		first--
	}
	if first < 0 || earlier[first].Commits.Floor == rows.Commits.Floor && earlier[0].Commits.Last > 0 {
		start, err := history.StartOf(rows)
		if err != nil {
			return nil, false, err
		}
		if start.After == 0 && rows.Commits.Last > 0 {
			stamp := manifest.Stamp{Committed: start.Time, Taken: start.Time}
			return []manifest.Backup{{Stamp: stamp, Commits: manifest.Commits{Floor: rows.Commits.Floor}, History: rows.History, Tree: tree.New().Encode()}}, true, nil
		}
	}
	for i := max(first, 0); i < len(earlier); i++ {
		if reaches, err := reachesBack(rows, earlier[i]); reaches || err != nil {
			return earlier[:i+1], reaches, err
		}
	}
	return earlier, false, nil
}

// reachesBack reports whether rows has every commit since a backup.
func reachesBack(rows *snapshot.Snapshot, to manifest.Backup) (bool, error) {
	if to.Commits.Last < rows.History.Since || to.Commits.Last > rows.Commits.Last {
		return false, nil
	}
	// A crash may have taken back commits that the backup has, and given their versions to others.
	committed, known, err := history.TimeOf(rows, to.Commits.Last)
	if err != nil || known && !to.Commits.JustRestored() && !committed.Equal(to.Committed) {
		return false, err
	}
	reader := history.Reader{After: to.Commits.Last}
	_, err = reader.Read(nil, rows, 1)
	if errors.Is(err, history.ErrGone) {
		return false, nil
	}
	return err == nil, err
}

// dropOld drops the backups that are not needed for any moment from start on.
func dropOld(earlier []manifest.Backup, newest *manifest.Stamp, last uint64, start time.Time) []manifest.Backup {
	all := append(slices.Clone(earlier), manifest.Backup{Stamp: *newest, Commits: manifest.Commits{Last: last}})
	drop := func(i int) {
		all = slices.Delete(all, i, i+1)
		all[i].Linked = false
	}
	for len(all) > 1 && !all[1].Committed.After(start) {
		drop(0)
	}
	// The backup before may be of the same commit, and is then only good for its history.
	if i := len(all) - 2; i >= 0 && all[i].Commits.Last == last && !all[i].Linked {
		drop(i)
	}
	if len(all) > maxBackups {
		drop(leastUseful(all))
	}
	*newest = all[len(all)-1].Stamp
	return all[:len(all)-1]
}

// leastUseful returns the backup, other than the first and the last, with which the least
// time ceases to be restorable. On a full disk each new backup follows a hole, and those must
// not push out the ones that reach back to before the trouble.
func leastUseful(all []manifest.Backup) int {
	covered := func(i int) time.Duration { // by the history of a backup
		if !all[i].Linked {
			return 0
		}
		return max(all[i].Taken.Sub(all[i-1].Taken), 1)
	}
	least := 1
	for i := 2; i < len(all)-1; i++ {
		if covered(i)+covered(i+1) < covered(least)+covered(least+1) {
			least = i
		}
	}
	return least
}

// A Point is a commit, and a time at which it was the last.
type Point struct {
	Version uint64
	Time    time.Time
}

// A Span is a stretch of commits that a folder can restore every one of.
type Span struct{ First, Last Point }

// Spans returns what some backups can restore, oldest first. Between two lies a hole.
func Spans(backups []manifest.Backup) (spans []Span) {
	for i, b := range backups {
		if i == 0 || !b.Linked {
			spans = append(spans, Span{First: Point{b.Commits.Last, b.Committed}})
		}
		spans[len(spans)-1].Last = Point{b.Commits.Last, b.Taken}
	}
	return spans
}

// A route is how to get to a point: from a backup, through the history of the next, if any.
type route struct {
	base    manifest.Backup
	through *manifest.Backup
}

// findRoute returns the way to a point, of which at most one field is set.
func findRoute(backups []manifest.Backup, at Point) (route, error) {
	newest := len(backups) - 1
	if at.Version == 0 && at.Time.IsZero() {
		return route{base: backups[newest]}, nil
	}
	isBeyond := at.Version > 0
	for i, b := range slices.Backward(backups) {
		isFrom, isAt := at.Version > b.Commits.Last, at.Version == b.Commits.Last
		if at.Version == 0 {
			isFrom = !b.Taken.IsZero() && !at.Time.Before(b.Committed)
			isAt = isFrom && (i == newest || !at.Time.After(b.Taken))
		}
		switch {
		case isFrom && i < newest && backups[i+1].Linked && (at.Version == 0 || isBetween(b.Commits, at.Version, backups[i+1].Commits)):
			return route{b, &backups[i+1]}, nil
		case isAt:
			return route{base: b}, nil
		}
		isBeyond = isBeyond && isFrom
		if isFrom && at.Version == 0 {
			break // the time lies in the hole that follows
		}
	}
	var covered []string
	for _, span := range Spans(backups) {
		covered = append(covered, fmt.Sprintf("from %v to %v", span.First, span.Last))
	}
	if isBeyond {
		return route{}, fmt.Errorf("drey: the backup has not got as far as version %d; it goes %s", at.Version, strings.Join(covered, ", and "))
	}
	return route{}, fmt.Errorf("%w: the backup goes only %s", history.ErrGone, strings.Join(covered, ", and after a hole "))
}

// isBetween reports whether a version that follows one backup may be of a commit before
// the next. Those that a restore has skipped are of an earlier backup, if of any.
func isBetween(from manifest.Commits, version uint64, to manifest.Commits) bool {
	return version <= to.Last && (from.Last == 0 || version >= to.Floor)
}

func (p Point) String() string {
	if p.Time.IsZero() {
		return fmt.Sprintf("version %d (at an unknown time)", p.Version)
	}
	return fmt.Sprintf("version %d (%s)", p.Version, p.Time.Format(time.RFC3339Nano))
}
