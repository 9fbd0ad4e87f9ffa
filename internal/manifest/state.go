package manifest

import (
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wal"
	"github.com/dreydb/drey/internal/wire"
)

// State is what a manifest says. It is encoded field by field, in this order.
type State struct {
	// Store tells this store from every other, its backups included.
	Store seal.ID
	// BackupOf is the store that this is a backup of, until its first commit.
	BackupOf seal.ID
	// Incomplete marks a folder whose first backup has not finished. It does
	// not open, or it would pass for an empty store.
	Incomplete bool
	// DataKey encrypts every other file. The user's key encrypts only the
	// manifest, so changing it rewrites nothing else.
	DataKey    []byte
	Seed       uint64 // of row.Hash
	LastNumber uint64 // of the newest file
	// Closed is set if the store was shut down in order: all is durable, and
	// there is nothing to recover.
	Closed bool
	Logs   []wal.Segment // in order of use
	Values []ValueFile
	Tree   []byte // as package tree encodes it
	// Compression is the setting that the store was last written with. It follows
	// all that version 1 has, and that of each value file follows it.
	Compression compress.Method
	// Generation counts the edits of the store. Followers know a manifest by it.
	Generation uint64
	// Commits counts those in the tables and in Carried, and not those in the logs.
	Commits Commits
	History History
	Origin  Origin
	// Backups is empty unless BackupOf is set.
	Backups Backups
	// Carried is committed rows, encoded as a batch, that are newer than every table
	// and older than every log. It comes last, and only if there are any.
	Carried []byte
}

// ValueFile is the manifest's record of a value file.
type ValueFile struct {
	Ref         files.Ref
	Bytes       int64 // known to be durable
	LiveBytes   int64 // that tables point at
	Finished    bool  // if not, the log may point past Bytes
	Compression compress.Method
}

func (s *State) append(dst []byte) []byte {
	e := wire.Encoder(dst)
	e.Raw(s.Store[:])
	e.Raw(s.BackupOf[:])
	e.Bool(s.Incomplete)
	e.Bytes(s.DataKey)
	e.Uint(s.Seed)
	e.Uint(s.LastNumber)
	e.Bool(s.Closed)
	e.Uint(uint64(len(s.Logs)))
	for _, segment := range s.Logs {
		segment.File.Encode(&e)
		e.Raw(segment.Use[:])
	}
	encodeValues(&e, s.Values)
	e.Bytes(s.Tree)
	e.Uint(uint64(s.Compression))
	encodeSettings(&e, s.Values)
	e.Uint(s.Generation)
	s.Commits.encode(&e)
	s.History.encode(&e)
	s.Origin.encode(&e)
	s.Backups.encode(&e)
	if len(s.Carried) > 0 {
		e.Bytes(s.Carried)
	}
	return e
}

func decodeState(body []byte, version uint32) (*State, bool) {
	d := wire.NewDecoder(body)
	s := new(State)
	copy(s.Store[:], d.Raw(len(s.Store)))
	copy(s.BackupOf[:], d.Raw(len(s.BackupOf)))
	s.Incomplete, s.DataKey, s.Seed, s.LastNumber, s.Closed = d.Bool(), d.Bytes(), d.Uint(), d.Uint(), d.Bool()
	if len(s.DataKey) == 0 {
		s.DataKey = nil
	} else if len(s.DataKey) != seal.KeyBytes {
		return nil, false
	}
	s.Logs = make([]wal.Segment, d.Count(files.RefBytes))
	for i := range s.Logs {
		s.Logs[i].File.Decode(&d)
		copy(s.Logs[i].Use[:], d.Raw(len(seal.ID{})))
	}
	s.Values, s.Tree = decodeValues(&d), d.Bytes()
	if version == 1 {
		s.Compression = compress.Unknown
		s.Commits = Commits{Last: 1, Provisional: true} // which stands for all that it holds, since 0 would say that it is empty
		return s, d.Done()
	}
	s.Compression = compress.DecodeMethod(&d)
	decodeSettings(&d, s.Values)
	s.Generation = uint64(d.Size())
	s.Commits, s.History, s.Origin, s.Backups = decodeCommits(&d), decodeHistory(&d), decodeOrigin(&d), decodeBackups(&d)
	if !d.Done() {
		s.Carried = d.Bytes()
		if len(s.Carried) == 0 || !CanCarry(s.Carried) {
			return nil, false
		}
	}
	return s, d.Done()
}

func encodeValues(e *wire.Encoder, values []ValueFile) {
	e.Uint(uint64(len(values)))
	for _, file := range values {
		file.Ref.Encode(e)
		e.Int(file.Bytes)
		e.Int(file.LiveBytes)
		e.Bool(file.Finished)
	}
}

// decodeValues leaves each file's setting unknown, since version 1 has none.
func decodeValues(d *wire.Decoder) []ValueFile {
	values := make([]ValueFile, d.Count(files.RefBytes))
	for i := range values {
		file := &values[i]
		file.Ref.Decode(d)
		file.Bytes, file.LiveBytes, file.Finished, file.Compression = d.Size(), d.Size(), d.Bool(), compress.Unknown
	}
	return values
}

func encodeSettings(e *wire.Encoder, values []ValueFile) {
	for _, file := range values {
		e.Uint(uint64(file.Compression))
	}
}

func decodeSettings(d *wire.Decoder, values []ValueFile) {
	for i := range values {
		values[i].Compression = compress.DecodeMethod(d)
	}
}

// CanCarry reports whether a batch is well formed, and has only values and
// tombstones. Those need no other file, and each hides one key.
func CanCarry(batch []byte) bool {
	plain := true
	wellFormed := row.Each(batch, func(r *row.Row) bool {
		plain = !r.Kind.IsPointer() && !r.Kind.IsRange()
		return plain
	})
	return wellFormed && plain
}
