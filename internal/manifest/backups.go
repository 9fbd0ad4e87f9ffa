package manifest

import (
	"time"

	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// Backups is what the manifest of a backup says of the backups in its folder.
type Backups struct {
	// Newest is of the backup that the folder opens as.
	Newest Stamp
	// Earlier is those that are kept for going back, oldest first.
	Earlier []Backup
}

// A Stamp says when a backup was made, and how it follows from the one before.
type Stamp struct {
	// Taken is when it was made. Committed is the time of its last commit if its history
	// has that, and else no earlier. Both are zero in a backup of version 1.
	Committed, Taken time.Time
	// Linked is set if its history has every commit since the backup before.
	Linked bool
}

// A Backup is a closed store among the files of a backup's folder.
type Backup struct {
	Stamp
	Commits Commits
	History History
	Values  []ValueFile
	Tree    []byte
}

// AllBackups returns every backup of a backup's folder, oldest first.
func (s *State) AllBackups() []Backup {
	earlier := s.Backups.Earlier
	return append(earlier[:len(earlier):len(earlier)], Backup{s.Backups.Newest, s.Commits, s.History, s.Values, s.Tree})
}

// Origin is the backup's folder that a store was restored from, as that was then.
type Origin struct {
	BackupOf seal.ID
	Last     uint64
}

func (o *Origin) encode(e *wire.Encoder) {
	e.Bool(*o != Origin{})
	if *o != (Origin{}) {
		e.Raw(o.BackupOf[:])
		e.Uint(o.Last)
	}
}

func decodeOrigin(d *wire.Decoder) (o Origin) {
	if d.Bool() {
		copy(o.BackupOf[:], d.Raw(len(o.BackupOf)))
		o.Last = d.Uint()
	}
	return o
}

func (b *Backups) encode(e *wire.Encoder) {
	encodeStamp(e, b.Newest)
	e.Uint(uint64(len(b.Earlier)))
	for _, earlier := range b.Earlier {
		encodeStamp(e, earlier.Stamp)
		earlier.Commits.encode(e)
		earlier.History.encode(e)
		encodeValues(e, earlier.Values)
		encodeSettings(e, earlier.Values)
		e.Bytes(earlier.Tree)
	}
}

func decodeBackups(d *wire.Decoder) (b Backups) {
	const leastBytes = 10
	b.Newest = decodeStamp(d)
	for range d.Count(leastBytes) {
		earlier := Backup{Stamp: decodeStamp(d), Commits: decodeCommits(d), History: decodeHistory(d), Values: decodeValues(d)}
		decodeSettings(d, earlier.Values)
		earlier.Tree = d.Bytes()
		b.Earlier = append(b.Earlier, earlier)
	}
	return b
}

func encodeStamp(e *wire.Encoder, s Stamp) {
	for _, t := range [...]time.Time{s.Committed, s.Taken} {
		e.Bool(!t.IsZero())
		if !t.IsZero() {
			e.Int(t.Unix())
			e.Int(int64(t.Nanosecond()))
		}
	}
	e.Bool(s.Linked)
}

func decodeStamp(d *wire.Decoder) (s Stamp) {
	for _, t := range [...]*time.Time{&s.Committed, &s.Taken} {
		if d.Bool() {
			*t = time.Unix(d.Int(), d.Size())
		}
	}
	s.Linked = d.Bool()
	return s
}
