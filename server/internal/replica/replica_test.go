package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Replica {
	r, err := Open(t.Context(), dir, drey.Options{InMemory: dir == ""}, func() {})
	must(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

// leader makes a log, at a time long past, which the machine's clock must not affect.
type leader struct {
	t    *testing.T
	now  time.Time
	term uint64
	log  []*raft.Log
}

func newLeader(t *testing.T) *leader { return &leader{t: t, now: time.Unix(1e9, 0), term: 1} }

func (l *leader) encode(message proto.Message) []byte {
	encoded, err := proto.Marshal(message)
	must(l.t, err)
	return encoded
}

func (l *leader) add(entry *peerpb.Entry) *raft.Log {
	entry.Time = l.now.UnixNano()
	l.log = append(l.log, &raft.Log{Index: uint64(len(l.log) + 1), Term: l.term, Data: l.encode(entry)})
	return l.log[len(l.log)-1]
}

func (l *leader) write(txn *dreyv1.TxnRequest) *raft.Log {
	return l.add(&peerpb.Entry{Kind: &peerpb.Entry_Txn{Txn: l.encode(txn)}})
}

// claim puts a key if it is missing.
func claim(key string, value []byte, ttl time.Duration) *dreyv1.TxnRequest {
	put := &dreyv1.PutRequest{Key: []byte(key), Value: value}
	if ttl > 0 {
		put.Ttl = durationpb.New(ttl)
	}
	return &dreyv1.TxnRequest{
		Conditions: []*dreyv1.Condition{{Key: put.Key, Test: &dreyv1.Condition_Exists{}}},
		Writes:     []*dreyv1.Write{{Kind: &dreyv1.Write_Put{Put: put}}},
	}
}

func wantOutcome(t *testing.T, r *Replica, entry *raft.Log, want Outcome) {
	t.Helper()
	if got := r.Apply(entry); got != want {
		t.Fatalf("entry %d gave %v, want %v", entry.Index, got, want)
	}
}

type memorySink struct {
	raft.SnapshotSink
	bytes *bytes.Buffer
}

func (s memorySink) Write(p []byte) (int, error) { return s.bytes.Write(p) }

func snapshotOf(t *testing.T, r *Replica) []byte {
	snapshot, err := r.Snapshot()
	must(t, err)
	defer snapshot.Release()
	sink := memorySink{bytes: new(bytes.Buffer)}
	must(t, snapshot.Persist(sink))
	return sink.bytes.Bytes()
}

func restore(r *Replica, snapshot []byte) error {
	return r.Restore(io.NopCloser(bytes.NewReader(snapshot)))
}

// One replica takes entries singly. The other takes them in batches, merges,
// restarts, is given entries again and is rebuilt from snapshots.
func TestReplicasAgree(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 1)), newLeader(t)
	steady, expiries := open(t, ""), map[string]time.Time{}
	var outcomes []any
	for latest := l.now; len(l.log) < 600; {
		l.now = l.now.Add(time.Duration(random.IntN(300)-100) * time.Millisecond) // leaders' clocks differ
		if l.now.After(latest) {
			latest = l.now
		}
		key, ttl := fmt.Sprint(random.IntN(5)), time.Duration(1+random.IntN(1000))*time.Millisecond
		want := Outcome{Succeeded: !expiries[key].After(latest)}
		if outcomes = append(outcomes, want); want.Succeeded {
			expiries[key] = latest.Add(ttl)
		}
		wantOutcome(t, steady, l.write(claim(key, fmt.Append(nil, len(l.log)), ttl)), want)
	}

	dir := t.TempDir()
	shaken := open(t, dir)
	for done := 0; done < len(l.log); {
		from, to := max(0, done-random.IntN(5)), min(len(l.log), done+1+random.IntN(40))
		if got := shaken.ApplyBatch(l.log[from:to])[done-from:]; !slices.Equal(got, outcomes[done:to]) {
			t.Fatalf("entries %d to %d gave %v, want %v", done, to, got, outcomes[done:to])
		}
		switch done = to; random.IntN(3) {
		case 0:
			must(t, shaken.db.Compact(t.Context()))
		case 1:
			must(t, shaken.Close())
			shaken = open(t, dir)
		default:
			snapshot := snapshotOf(t, shaken)
			dir = t.TempDir()
			shaken = open(t, dir)
			must(t, restore(shaken, snapshot))
		}
	}
	if !bytes.Equal(snapshotOf(t, steady), snapshotOf(t, shaken)) {
		t.Fatal("the replicas differ")
	}
}

func TestTimeNeedsMovingOnlyAroundAnExpiry(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	start := l.now
	r.Apply(l.write(claim("soon", nil, time.Minute)))
	r.Apply(l.write(claim("late", nil, time.Hour)))
	for _, step := range []struct{ logTime, quietUntil time.Duration }{{0, time.Minute}, {2 * time.Minute, time.Hour}} {
		l.now = start.Add(step.logTime)
		r.Apply(l.add(new(peerpb.Entry)))
		if due := start.Add(step.quietUntil); r.State().ExpiryDue(due.Add(-1)) || !r.State().ExpiryDue(due) {
			t.Fatalf("at %v, the next expiry is not at %v", step.logTime, step.quietUntil)
		}
	}
}

func TestReceipts(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	attempt := func(sequence uint64, want Outcome) {
		t.Helper()
		txn := claim("key", nil, 0)
		txn.Id = &dreyv1.WriteId{Lane: make([]byte, 16), Sequence: sequence}
		wantOutcome(t, r, l.write(txn), want)
	}
	age := func(generation uint64) {
		r.Apply(l.add(&peerpb.Entry{Kind: &peerpb.Entry_Generation{Generation: generation}}))
	}
	attempt(5, Outcome{Succeeded: true})
	l.now = l.now.AddDate(1, 0, 0)
	age(1)
	age(1)
	attempt(5, Outcome{Succeeded: true})
	attempt(4, Outcome{Err: errSuperseded})
	age(2)
	attempt(5, Outcome{}) // forgotten, so it runs, and finds the key
}

func TestPieces(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	value := bytes.Repeat([]byte("0123456"), PieceBytes/3)
	pieces := slices.Collect(Entries(l.encode(claim("key", value, 0))))
	if len(pieces) != 3 {
		t.Fatalf("there are %d pieces", len(pieces))
	}
	r.Apply(l.add(pieces[0]))
	l.term++
	r.Apply(l.add(pieces[1]))
	wantOutcome(t, r, l.add(pieces[2]), Outcome{Err: errIncomplete})

	r.Apply(l.add(pieces[0]))
	other := open(t, "")
	must(t, restore(other, snapshotOf(t, r)))
	other.Apply(l.add(pieces[1]))
	wantOutcome(t, other, l.add(pieces[2]), Outcome{Succeeded: true})
	if got, err := other.db.Get([]byte("key")); !bytes.Equal(got, value) {
		t.Fatalf("got %d other bytes (%v)", len(got), err)
	}
	if size := len(snapshotOf(t, other)); size > len(value)+PieceBytes/2 {
		t.Fatalf("the store holds %d bytes, so pieces are left", size)
	}
}

func TestOlderSnapshotIsIgnored(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	r.Apply(l.write(claim("first", nil, 0)))
	older := snapshotOf(t, r)
	r.Apply(l.write(claim("second", nil, 0)))
	must(t, restore(r, older))
	wantOutcome(t, r, l.write(claim("second", nil, 0)), Outcome{})
}

func TestFailureIsNoOutcome(t *testing.T) {
	for name, spoil := range map[string]func(*Replica, *raft.Log){
		"the store fails":   func(r *Replica, _ *raft.Log) { r.Close() },
		"an entry is newer": func(_ *Replica, entry *raft.Log) { entry.Data = append(entry.Data, 15<<3, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, l := t.TempDir(), newLeader(t)
			r := open(t, dir)
			first, second := l.write(claim("first", nil, 0)), l.write(claim("second", nil, 0))
			spoil(r, second)
			if got := r.ApplyBatch(l.log); got[0] != (Outcome{Err: ErrFailed}) || context.Cause(r.Alive()) == nil {
				t.Fatalf("got %v, and the replica lives on", got)
			}
			wantOutcome(t, r, l.write(claim("third", nil, 0)), Outcome{Err: ErrFailed})
			if _, err := r.Snapshot(); err == nil || !errors.Is(r.Await(t.Context(), 1), ErrFailed) {
				t.Fatal("a failed replica takes a snapshot or a read")
			}
			must(t, r.Close())
			wantOutcome(t, open(t, dir), first, Outcome{Succeeded: true})
		})
	}
}
