package drey_test

import (
	"math"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func wantExpiry(t *testing.T, tx drey.Tx, key string, want time.Time) {
	t.Helper()
	if got := storetest.Need(tx.Expiry([]byte(key)))(t); !got.Equal(want) {
		t.Fatalf("%q lapses at %v, want %v", key, got, want)
	}
}

func TestExpiryIsRoundedUpToTheMillisecond(t *testing.T) {
	storetest.InEveryLayer(t, func(t *testing.T, tx drey.Tx) {
		storetest.Must(t, tx.PutTTL([]byte("a"), nil, 1))
		storetest.Must(t, tx.PutTTL([]byte("b"), nil, time.Millisecond))
		storetest.Must(t, tx.PutTTL([]byte("c"), storetest.Noise(1, 500), time.Millisecond+1))
	}, func(t *testing.T, tx drey.Tx) {
		wantExpiry(t, tx, "a", storetest.Epoch.Add(time.Millisecond))
		wantExpiry(t, tx, "b", storetest.Epoch.Add(time.Millisecond))
		wantExpiry(t, tx, "c", storetest.Epoch.Add(2*time.Millisecond))
	})
}

func TestKeyLapsesExactlyAtItsExpiry(t *testing.T) {
	for _, move := range []func(*storetest.Store){func(*storetest.Store) {}, (*storetest.Store).Reopen, (*storetest.Store).MustCompact} {
		s := storetest.Tiny(t, drey.Options{})
		storetest.Put(t, s, "a=older")
		s.MustCompact()
		s.PutTTL("a", time.Second)
		s.Clock.Advance(time.Second - 1)
		move(s)
		s.WantRows("a=1")
		s.Clock.Advance(1)
		for range 2 {
			s.MustUpdate(func(tx drey.Tx) {
				storetest.WantMissing(t, tx, "a")
				storetest.WantEqual(t, "Has", storetest.Need(tx.Has([]byte("a")))(t), false)
				storetest.WantError(t, storetest.ErrorOf(tx.Expiry([]byte("a"))), drey.ErrNotFound)
				storetest.WantError(t, tx.Expire([]byte("a"), time.Time{}), drey.ErrNotFound)
			})
			s.MustView(func(tx drey.Tx) { storetest.WantNothingToIterate(t, tx.Root()) })
			move(s)
		}
	}
}

func TestExpiryGoesByTheClockAtTheTransactionsStart(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.PutTTL("a", time.Second)
	reader, writer := s.MustBegin(drey.Read), s.MustBegin(drey.Write)
	s.Clock.Advance(time.Hour)
	storetest.Must(t, writer.PutTTL([]byte("b"), []byte("2"), time.Minute))
	s.Spill(writer)
	wantExpiry(t, writer, "b", storetest.Epoch.Add(time.Minute))
	storetest.WantRows(t, writer.Scan(storetest.All), "a=1 b=2")
	storetest.Must(t, writer.Commit())
	s.MustCompact()
	s.WantRows("")
	storetest.WantRows(t, reader.Scan(storetest.All), "a=1")
}

func TestExpiryInThePastDeletes(t *testing.T) {
	storetest.InEveryLayer(t, storetest.WithRows("a=1 b=2 c=3 d=4 e=5 f=6"), func(t *testing.T, tx drey.Tx) {
		storetest.Must(t, tx.PutTTL([]byte("a"), nil, 0))
		storetest.Must(t, tx.PutTTL([]byte("b"), nil, math.MinInt64))
		storetest.Must(t, tx.Expire([]byte("c"), storetest.Epoch))
		storetest.Must(t, tx.Expire([]byte("d"), time.Unix(0, 0)))
		storetest.Must(t, tx.Expire([]byte("e"), time.Time{}.Add(1)))
		storetest.WantRows(t, tx.Scan(storetest.All), "f=6")
	})
}

func TestPutAndTheZeroTimeClearAnExpiry(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.PutTTL("a", time.Second)
	s.PutTTL("b", time.Second)
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, tx, "a=2")
		storetest.Must(t, tx.Expire([]byte("b"), time.Time{}))
		wantExpiry(t, tx, "a", time.Time{})
	})
	s.Clock.Advance(time.Hour)
	s.WantRows("a=2 b=1")
}

func TestFarExpiriesDoNotOverflow(t *testing.T) {
	farthest := time.Unix(math.MaxInt64, 0)
	storetest.InEveryLayer(t, func(t *testing.T, tx drey.Tx) {
		storetest.Put(t, tx, "b=2 c=3")
		storetest.Must(t, tx.PutTTL([]byte("a"), []byte("1"), math.MaxInt64))
		storetest.Must(t, tx.Expire([]byte("b"), storetest.Epoch.AddDate(100_000, 0, 0)))
		storetest.Must(t, tx.Expire([]byte("c"), farthest))
	}, func(t *testing.T, tx drey.Tx) {
		storetest.WantRows(t, tx.Scan(storetest.All), "a=1 b=2 c=3")
		wantExpiry(t, tx, "b", storetest.Epoch.AddDate(100_000, 0, 0))
	})
}

// Fake clocks often start at one of these.
func TestExpiryWorksWithAnEarlyClock(t *testing.T) {
	for _, start := range []time.Time{time.Unix(0, 0), time.Unix(-1, 0), {}} {
		var c storetest.Clock
		s := storetest.Tiny(t, drey.Options{Now: func() time.Time { return start.Add(c.Now().Sub(storetest.Epoch)) }})
		storetest.Put(t, s, "kept=1")
		s.PutTTL("a", time.Second)
		s.WantRows("a=1 kept=1")
		s.Reopen()
		s.MustCompact()
		s.MustView(func(tx drey.Tx) { wantExpiry(t, tx, "a", start.Add(time.Second)) })
		c.Advance(time.Second)
		s.Settle()
		s.WantRows("kept=1")
	}
}

func TestExpiryUsesTheRealClockByDefault(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.Options.Now = nil
	s.Reopen()
	s.PutTTL("brief", time.Millisecond)
	s.PutTTL("lasting", time.Hour)
	storetest.Eventually(t, "the key to lapse", func() bool { return storetest.ErrorOf(s.Get([]byte("brief"))) != nil })
	s.WantRows("lasting=1")
}

func TestPanicInTheClockLeavesNoTransactionOpen(t *testing.T) {
	broken := false
	s := storetest.Tiny(t, drey.Options{Now: func() time.Time {
		if broken {
			panic(storetest.ErrGiveUp)
		}
		return storetest.Epoch
	}})
	s.PutTTL("a", time.Hour)
	for _, mode := range []drey.Mode{drey.Read, drey.Write, drey.Optimistic} {
		broken = true
		storetest.WantEqual(t, "panic", storetest.PanicOf(func() { _, _ = s.Begin(mode) }), storetest.ErrGiveUp)
		broken = false
		storetest.WantEqual(t, "open transactions", s.Stats().OpenTransactions, 0)
	}
}
