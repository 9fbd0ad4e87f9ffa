package replica

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var pinnedLane = bytes.Repeat([]byte{7}, 16)

// logAroundPin returns a log with a write in pinnedLane at index 51. Keys lapse
// and change on both sides of it.
func logAroundPin(t *testing.T) []*raft.Log {
	l := newLeader(t)
	for i := range 100 {
		if i == 50 {
			l.write(&dreyv1.TxnRequest{Id: &dreyv1.WriteId{Lane: pinnedLane, Sequence: 1}})
		}
		l.now = l.now.Add(100 * time.Millisecond)
		l.write(claim(fmt.Sprint(i%30), bytes.Repeat([]byte{byte(i)}, 2000*i), time.Duration(i%4)*time.Second))
	}
	return l.log
}

// hashAtPin applies the whole log and merges the store before it hashes.
func hashAtPin(t *testing.T, r *Replica, log []*raft.Log, batch int) string {
	t.Helper()
	pin, err := r.PinAfter(pinnedLane)
	must(t, err)
	defer pin.Release()
	for entries := range slices.Chunk(log, batch) {
		r.ApplyBatch(entries)
	}
	must(t, r.db.Compact(t.Context()))
	if index, err := pin.Await(t.Context()); index != 51 || r.State().Index != 101 {
		t.Fatalf("pinned at %d (%v), and applied up to %d", index, err, r.State().Index)
	}
	sum, err := pin.Hash(t.Context())
	must(t, err)
	return fmt.Sprintf("%x", sum)
}

// Members of different releases compare their hashes, so this one must never
// change, even if the library's stream does.
const pinnedHash = "6c545560bdf223dcccf9040dcfe574db43e8f4795e17c2e307f75e9ef48262ec"

func TestHashDependsOnlyOnTheLog(t *testing.T) {
	log := logAroundPin(t)
	compressed, err := Open(t.Context(), t.TempDir(), drey.Options{Compression: drey.FastCompression}, func() {})
	must(t, err)
	defer compressed.Close()
	source, restored := open(t, ""), open(t, t.TempDir())
	source.ApplyBatch(log[:40])
	must(t, restore(restored, snapshotOf(t, source)))
	for name, got := range map[string]string{
		"one entry at a time":     hashAtPin(t, open(t, ""), log, 1),
		"compressed, all at once": hashAtPin(t, compressed, log, len(log)),
		"from a snapshot":         hashAtPin(t, restored, log, 7),
	} {
		if got != pinnedHash {
			t.Errorf("%s: the hash is %s", name, got)
		}
	}

	altered := open(t, "")
	must(t, altered.db.Put([]byte("stray"), nil))
	if hashAtPin(t, altered, log, 1) == pinnedHash {
		t.Error("a stray key left the hash as it was")
	}
}

func TestPinsAreBoundedAndReleased(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	var held []*Pin
	for i := range byte(maxPins) {
		pin, err := r.PinAfter(bytes.Repeat([]byte{i}, 16))
		must(t, err)
		held = append(held, pin)
	}
	if _, err := r.PinAfter([]byte("one more")); !errors.Is(err, errPins) {
		t.Fatalf("a pin over the limit gave %v", err)
	}
	r.Apply(l.write(&dreyv1.TxnRequest{Id: &dreyv1.WriteId{Lane: pinnedLane}}))
	for _, pin := range held {
		pin.Release()
	}
	if open := r.Stats().OpenTransactions; open > 0 || r.pins.count > 0 || len(r.pins.waiting) > 0 {
		t.Fatalf("%d transactions and %d pins are left", open, r.pins.count)
	}
}
