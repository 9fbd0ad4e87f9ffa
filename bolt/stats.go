package bolt

import (
	"reflect"
	"sync/atomic"
	"time"
)

// Stats counts a database's work since Open.
type Stats struct {
	TxStats TxStats // of all transactions that have ended

	// These are 0.
	FreePageN, PendingPageN, FreeAlloc, FreelistInuse int

	TxN     int // read transactions that have begun
	OpenTxN int // those that have not ended
}

// Sub returns what was counted between other and s. Like bbolt, it leaves out OpenTxN.
func (s *Stats) Sub(other *Stats) Stats {
	since := *s
	if other != nil {
		since.TxStats, since.TxN, since.OpenTxN = s.TxStats.Sub(&other.TxStats), s.TxN-other.TxN, 0
	}
	return since
}

// Stats returns the counts so far.
func (db *DB) Stats() Stats {
	var s Stats
	if db.counters == nil {
		return s
	}
	for i := range db.counters {
		c := &db.counters[i]
		ended := c.ended.Load() // first, so that it is never the greater
		begun := c.begun.Load()
		s.TxN += int(begun)
		s.OpenTxN += int(begun - ended)
		s.TxStats.CursorCount += c.cursors.Load()
		s.TxStats.Write += c.commits.Load()
		s.TxStats.WriteTime += time.Duration(c.commitTime.Load())
	}
	return s
}

// Stats returns the counts of this transaction.
func (tx *Tx) Stats() TxStats {
	s := TxStats{CursorCount: int64(tx.cursors.Load())}
	if tx.writes != nil && tx.writes.took > 0 {
		s.Write, s.WriteTime = 1, tx.writes.took
	}
	return s
}

// counters are spread over cache lines, so that readers on different cores
// seldom share one. Nil counts nothing.
type counters [32]stripe

type stripe struct {
	begun, ended                 atomic.Int64 // of readers
	cursors, commits, commitTime atomic.Int64
	_                            [24]byte
}

// of goes by tx's address, as Go allocates from a different 8 KiB on each core.
func (c *counters) of(tx *Tx) *stripe {
	return &c[reflect.ValueOf(tx).Pointer()>>13%uintptr(len(c))]
}

func (c *counters) begin(reader *Tx) {
	if c != nil {
		c.of(reader).begun.Add(1)
	}
}

func (c *counters) end(tx *Tx) {
	if c == nil {
		return
	}
	own := c.of(tx)
	if cursors := tx.cursors.Load(); cursors > 0 {
		own.cursors.Add(int64(cursors))
	}
	if w := tx.writes; w == nil {
		own.ended.Add(1)
	} else if w.took > 0 {
		own.commits.Add(1)
		own.commitTime.Add(int64(w.took))
	}
}
