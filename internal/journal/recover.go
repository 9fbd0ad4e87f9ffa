package journal

import (
	"context"
	"errors"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/wal"
)

// Recover returns the log of a store that was not closed. It must be replayed,
// flushed and retired before a segment is opened. What it holds is so rewritten
// and synced, and it is never appended to: an intact record beyond a torn one
// would come back to life.
func (j *Journal) Recover() (*Rotated, error) {
	rotated := &Rotated{segments: j.set.Current().Logs}
	for _, file := range j.set.Values.Files.All() {
		if file.Finished() {
			continue
		}
		// No crash loses a listed file, so that must not pass for a torn commit.
		if err := file.CheckSize(); err != nil {
			return nil, err
		}
		rotated.unfinished = append(rotated.unfinished, file)
	}
	return rotated, nil
}

// Replay reads the commits of a rotated log into a new memtable, after the rows
// that the manifest carries. Only the oldest memtable is ever flushed, so they are its.
func (j *Journal) Replay(rotated *Rotated) (*memtable.Table, error) {
	dir := j.set.Dir
	replayed := memtable.New(dir.Seed, 0)
	replayed.Apply(j.set.Current().Carried)
	rotated.Changes = 0
	apply := func(rows []byte) error {
		if err := VerifyRecord(j.set, rows); err != nil {
			return err
		}
		replayed.Apply(row.WithoutPrunes(rows))
		if catalog.HasChange(rows) {
			rotated.Changes++
		}
		return nil
	}
	if rotated.writer == nil {
		return replayed, wal.Replay(dir, rotated.segments, apply)
	}
	end, err := rotated.writer.WriteBuffered()
	if err != nil {
		return nil, err
	}
	return replayed, wal.ReplayUpTo(dir, rotated.segments[0], end, apply)
}

// VerifyRecord checks a record's rows, and those of its large values that are
// not known to be durable. A crash may have kept the record alone.
func VerifyRecord(set *version.Set, rows []byte) (err error) {
	wellFormed := row.Each(rows, func(r *row.Row) bool {
		if r.Kind.IsPointer() {
			err = verifyValue(set, r.Body())
		}
		return err == nil
	})
	if !wellFormed {
		return seal.Corruptf(set.Dir.Path, "a commit in the log is malformed")
	}
	return err
}

func verifyValue(set *version.Set, encoded []byte) error {
	file, pointer, err := set.Values.Files.Resolve(encoded)
	if err != nil || pointer.End() <= file.Size() {
		return err
	}
	return file.Verify(context.Background(), pointer)
}

// SyncInPlace makes a recovered log durable where it lies, which unlike a flush
// takes no space.
func (j *Journal) SyncInPlace(rotated *Rotated) error {
	var names []string
	for _, file := range rotated.unfinished {
		names = append(names, file.Name())
	}
	for _, segment := range rotated.segments {
		names = append(names, segment.Name())
	}
	for _, name := range names {
		file, err := j.set.Dir.Folder.OpenWritable(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return j.set.Dir.Sync()
}

// TrimValues gives back what the crash left past the end of the value files. It
// may follow Retire, while nothing is reading.
func (rotated *Rotated) TrimValues() {
	for _, file := range rotated.unfinished {
		_ = file.Trim() // or else the tail goes when the file does
	}
}
