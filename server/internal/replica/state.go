package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
)

// The rows of the private bucket, with numbers in big-endian order:
//
//	"at"                       a Progress
//	'e' second u64             nothing: some key may lapse in that Unix second
//	'h' version u64, time u64, part u64
//	                           a FeedResponse: a part of a commit (history.go)
//	'p' upload u64, number u64 a piece of a transaction
//	'r' generation u64, lane   a receipt (receipts.go)
//	'x' millisecond u64, hash  a Lookup: that key lapses then (lapses.go)
const (
	progressKey = "at"
	expiryRow   = 'e'
	historyRow  = 'h'
	lapseRow    = 'x'
	pieceRow    = 'p'
	receiptRow  = 'r'
)

func rowKey(kind byte, numbers ...uint64) []byte {
	key := append(make([]byte, 0, 32), kind)
	for _, number := range numbers {
		key = binary.BigEndian.AppendUint64(key, number)
	}
	return key
}

// receiptLifetime is the least that a receipt is kept for. It is measured by a
// monotonic clock, so that setting the time cannot make a repeat look new.
const receiptLifetime = 10 * time.Minute

const never = math.MaxInt64

// State is where a replica is in the log.
type State struct {
	// Index and Term are those of the last entry applied.
	Index, Term uint64
	// Level is the level of the log that every member can apply.
	Level uint32

	time       int64 // in Unix nanoseconds
	nextExpiry int64 // the first Unix second in which a key may yet lapse, or never

	history history

	generation      uint64
	generationSince time.Time // or since later, if the state was loaded
}

// Time returns the latest time in the log, by which keys lapse.
func (s State) Time() time.Time { return time.Unix(0, s.time) }

// ExpiryDue reports whether moving the log's time on to now may make a key lapse.
func (s State) ExpiryDue(now time.Time) bool { return s.nextExpiry <= now.Unix() }

// NextGeneration returns the generation of receipts that is due to start, or 0.
func (s State) NextGeneration() uint64 {
	if time.Since(s.generationSince) < receiptLifetime {
		return 0
	}
	return s.generation + 1
}

func (s *State) load(tx drey.Tx) error {
	*s = State{nextExpiry: never, generationSince: time.Now()}
	private, err := tx.Bucket(data.Private)
	if errors.Is(err, drey.ErrBucketNotFound) {
		return nil
	}
	var stored []byte
	if err == nil {
		stored, err = private.Get([]byte(progressKey))
	}
	var progress peerpb.Progress
	if err == nil {
		err = proto.Unmarshal(stored, &progress)
	}
	if err != nil {
		return err
	}
	s.Index, s.Term, s.time, s.generation = progress.GetIndex(), progress.GetTerm(), progress.GetTime(), progress.GetGeneration()
	s.Level, s.nextExpiry = progress.GetLevel(), firstExpiry(private, 0)
	s.history = loadHistory(progress.GetHistory(), private)
	if s.Level > Level {
		return fmt.Errorf("cannot use the member's data: %w", errUnknown)
	}
	return nil
}

func (s *State) save(private drey.Bucket) error {
	stored, err := proto.Marshal(&peerpb.Progress{Index: s.Index, Term: s.Term, Time: s.time, Generation: s.generation, Level: s.Level, History: s.history.stored()})
	if err != nil {
		return err
	}
	return private.Put([]byte(progressKey), stored)
}

// firstExpiry returns the first second, from the given one on, that has a row.
func firstExpiry(private drey.Bucket, from int64) int64 {
	for key := range private.Keys(drey.Range{Start: rowKey(expiryRow, uint64(from)), End: rowKey(expiryRow + 1)}) {
		return int64(binary.BigEndian.Uint64(key[1:]))
	}
	return never
}
