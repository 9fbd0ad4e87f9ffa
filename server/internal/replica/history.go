package replica

import (
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// A member does not use its store's own history, whose commits are batches that differ
// from member to member, and which a snapshot does not carry. It keeps what each entry
// did in the private bucket, by the log alone. So every member has the same commits
// under the same versions, even one that has just caught up from a snapshot.
//
// An entry's version is its index and a base, which is when history was turned on, in
// Unix microseconds. No log grows by a million entries a second, so a version from before
// a gap, or from an earlier cluster, is below all that are kept and is refused.

// history is peerpb.History. The zero value keeps none.
type history struct {
	period      time.Duration
	base, after uint64
	whole       bool
	// oldest is the time of the first commit that is kept, or never.
	oldest int64
}

func loadHistory(stored *peerpb.History, private drey.Bucket) history {
	if stored == nil {
		return history{}
	}
	h := history{time.Duration(stored.GetPeriod()), stored.GetBase(), stored.GetAfter(), stored.GetWhole(), never}
	for key := range private.Keys(commitsAfter(h.after)) {
		_, h.oldest = parseHistoryKey(key)
		break
	}
	return h
}

func (h history) stored() *peerpb.History {
	if h.period == 0 {
		return nil
	}
	return &peerpb.History{Period: int64(h.period), Base: h.base, After: h.after, Whole: h.whole}
}

func commitsAfter(version uint64) drey.Range {
	return drey.Range{Start: rowKey(historyRow, version+1), End: rowKey(historyRow + 1)}
}

func parseHistoryKey(key []byte) (version uint64, at int64) {
	return binary.BigEndian.Uint64(key[1:]), int64(binary.BigEndian.Uint64(key[9:]))
}

// version returns that of the last entry applied.
func (s State) version() uint64 { return s.history.base + s.Index }

// trimSlack is how long past its period a commit may be kept, so that many go at once.
const trimSlack = time.Second

// TrimDue reports whether moving the log's time on to now would drop some history.
func (s State) TrimDue(now time.Time) bool {
	return s.history.period > 0 && s.history.oldest < now.Add(-s.history.period-trimSlack).UnixNano()
}

// setHistory changes the period. If that turns history on, its versions follow from now.
func (b *batch) setHistory(period time.Duration, now time.Time) (err error) {
	switch {
	case period == 0:
		b.history, b.recorder = history{}, nil
		if err := b.drop(drey.Prefix(rowKey(historyRow))); err != nil {
			return err
		}
		return b.drop(drey.Prefix(rowKey(lapseRow)))
	case b.history.period > 0:
		b.history.period = period
		return nil
	}
	b.history = history{period: period, base: uint64(now.UnixMicro()), oldest: never}
	b.history.after = b.version()
	b.history.whole, err = b.showsNothing()
	if err != nil {
		return err
	}
	return b.indexLapses()
}

// showsNothing reports whether clients would find the store empty.
func (b *batch) showsNothing() (bool, error) {
	for names := b.tx.Buckets(); names.Next(); {
		if string(names.Key()) != data.Private {
			return false, nil
		}
	}
	for key := range b.tx.Keys(drey.Range{}) {
		if expiry, err := b.tx.Expiry(key); err != nil || expiry.IsZero() || expiry.After(b.Time()) {
			return false, err
		}
	}
	return true, b.tx.Err()
}

// executeRecorded is execute while history is kept. The keys that have lapsed by the
// entry's time come first in its commit.
func (b *batch) executeRecorded(entry *peerpb.Entry) (Outcome, error) {
	b.recorder = &recorder{batch: b}
	defer func() { b.recorder = nil }()
	if err := b.trim(); err != nil {
		return Outcome{}, err
	}
	if err := b.recordLapses(); err != nil {
		return Outcome{}, err
	}
	outcome, err := b.execute(entry)
	if err == nil && b.recorder != nil { // The entry may have turned history off.
		err = b.recorder.finish()
	}
	return outcome, err
}

// trim drops the commits that are older than the period.
func (b *batch) trim() error {
	if !b.TrimDue(b.Time()) {
		return nil
	}
	h := &b.history
	dropped := commitsAfter(h.after)
	h.oldest, h.whole = never, false
	for key := range b.private.Keys(dropped) {
		version, at := parseHistoryKey(key)
		if at >= b.time-int64(h.period) {
			h.oldest = at
			break
		}
		h.after = version
	}
	dropped.End = commitsAfter(h.after).Start
	return b.drop(dropped)
}

// partBytes is the size of a part of a commit, unless one change is larger.
const partBytes = 32 << 10

// recorder is a [data.Recorder] that keeps the changes of one entry as a commit. Its rows
// leave out the version and the time, which are in their keys.
type recorder struct {
	batch *batch
	// events is the part that is not stored yet, and is empty only before the first change.
	events []*dreyv1.Event
	bytes  int
	parts  uint64
}

func (r *recorder) Record(path [][]byte, change *dreyv1.Change) error {
	event := &dreyv1.Event{Bucket: path, Change: change}
	size := proto.Size(event)
	if r.bytes > 0 && r.bytes+size > partBytes {
		if err := r.storePart(); err != nil {
			return err
		}
	}
	r.events, r.bytes = append(r.events, event), r.bytes+size
	return nil
}

func (r *recorder) finish() error {
	if len(r.events) == 0 {
		return nil
	}
	r.events[len(r.events)-1].Change.Last = true
	return r.storePart()
}

func (r *recorder) storePart() error {
	b := r.batch
	part, err := proto.Marshal(&dreyv1.FeedResponse{Events: r.events})
	if err != nil {
		return err
	}
	key := rowKey(historyRow, b.version(), uint64(b.time), r.parts)
	r.events, r.bytes, r.parts = nil, 0, r.parts+1
	b.history.oldest = min(b.history.oldest, b.time)
	return b.private.Put(key, part)
}
