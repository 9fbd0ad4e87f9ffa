package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

func (l *leader) setHistory(period time.Duration) *raft.Log {
	return l.add(&peerpb.Entry{Kind: &peerpb.Entry_History{History: int64(period)}})
}

// ready returns the events that a feed has without waiting, and any other failure.
func ready(feed data.Feed) (events []*dreyv1.Event, err error) {
	ended, end := context.WithCancel(context.Background())
	end()
	for {
		event, err := feed.Next(ended)
		if errors.Is(err, context.Canceled) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		events = append(events, event)
	}
}

func eventsAfter(r *Replica, version uint64) ([]*dreyv1.Event, error) {
	feed, err := r.Feed(version)
	if err != nil {
		return nil, err
	}
	return ready(feed)
}

// content has "path/" for each bucket, and the value and expiry of each "path/:key".
type content map[string]string

func placeOf(path [][]byte) (place string) {
	for _, name := range path {
		place += string(name) + "/"
	}
	return place
}

func (c content) add(t *testing.T, bucket drey.Bucket, place string) {
	for key, value := range bucket.Scan(drey.Range{}) {
		expiry, err := bucket.Expiry(key)
		must(t, err)
		c[place+":"+string(key)] = fmt.Sprint(string(value), data.Timestamp(expiry).AsTime())
	}
	for names := bucket.Buckets(); names.Next(); {
		if name := string(names.Key()); name != data.Private {
			child, err := bucket.Bucket(name)
			must(t, err)
			c[place+name+"/"] = ""
			c.add(t, child, place+name+"/")
		}
	}
}

// follow knows nothing of time, so only an event can make a key lapse.
func (c content) follow(t *testing.T, event *dreyv1.Event) {
	place, change := placeOf(event.GetBucket()), event.GetChange()
	key := place + ":" + string(change.GetKey())
	switch change.GetKind() {
	case dreyv1.Change_KIND_KEY_PUT:
		c[key] = fmt.Sprint(string(change.GetValue()), change.GetExpiry().AsTime())
	case dreyv1.Change_KIND_KEY_EXPIRED:
		if _, had := c[key]; !had {
			t.Fatalf("%s has expired, and did not exist", key)
		}
		delete(c, key)
	case dreyv1.Change_KIND_KEY_DELETED:
		delete(c, key)
	case dreyv1.Change_KIND_RANGE_DELETED:
		start, end := string(change.GetRange().GetStart()), string(change.GetRange().GetEnd())
		maps.DeleteFunc(c, func(at, _ string) bool {
			key, inside := strings.CutPrefix(at, place+":")
			return inside && key >= start && (end == "" || key < end)
		})
	case dreyv1.Change_KIND_BUCKET_CREATED:
		c[place] = ""
	case dreyv1.Change_KIND_BUCKET_DELETED:
		maps.DeleteFunc(c, func(at, _ string) bool { return strings.HasPrefix(at, place) })
	default:
		t.Fatalf("unexpected event %v", event)
	}
}

func (l *leader) addRandom(random *rand.Rand) *raft.Log {
	l.now = l.now.Add(time.Duration(random.IntN(200_000)-50_000) * time.Microsecond)
	path := func() [][]byte { return [][]byte{[]byte("a"), []byte("b")}[:random.IntN(3)] }
	key := func() []byte { return fmt.Append(nil, random.IntN(6)) }
	ttl := func() *durationpb.Duration {
		return []*durationpb.Duration{nil, durationpb.New(1), durationpb.New(time.Duration(1 + random.IntN(2e9)))}[random.IntN(3)]
	}
	if random.IntN(4) == 0 {
		return l.increment(&dreyv1.IncrementRequest{Bucket: path(), Key: key(), Delta: 1, Ttl: ttl()})
	}
	txn := new(dreyv1.TxnRequest)
	for range random.IntN(4) {
		value := bytes.Repeat([]byte("1"), []int{0, 1, 1, 1, 1, 1, 1, partBytes}[random.IntN(8)])
		write := &dreyv1.Write{Kind: &dreyv1.Write_Put{Put: &dreyv1.PutRequest{Bucket: path(), Key: key(), Value: value, Ttl: ttl()}}}
		switch random.IntN(20) {
		case 0, 1:
			write.Kind = &dreyv1.Write_Delete{Delete: &dreyv1.DeleteRequest{Bucket: path(), Key: key()}}
		case 2:
			write.Kind = &dreyv1.Write_DeleteRange{DeleteRange: &dreyv1.DeleteRangeRequest{Bucket: path(), Range: &dreyv1.Range{Start: key(), End: key()}}}
		case 3:
			write.Kind = &dreyv1.Write_DeleteBucket{DeleteBucket: &dreyv1.DeleteBucketRequest{Bucket: append(path(), []byte("b"))}}
		}
		txn.Writes = append(txn.Writes, write)
	}
	return l.write(txn)
}

// One replica takes entries singly, and its feed alone must rebuild it after each. Others
// take them in batches, merge and are rebuilt from snapshots, and a consumer moves from
// each to the next.
func TestFeedRebuildsTheStoreAndIsTheSameAtEveryReplica(t *testing.T) {
	random, l, steady := rand.New(rand.NewPCG(2, 2)), newLeader(t), open(t, "")
	contentOf := func() content {
		c := content{}
		must(t, steady.View(func(tx drey.Tx) error { c.add(t, tx.Root(), ""); return nil }))
		return c
	}
	for range 40 {
		steady.Apply(l.addRandom(random))
	}
	steady.Apply(l.setHistory(5 * time.Second))
	start, rebuilt, recordedFrom := steady.State().version(), contentOf(), len(l.log)
	feed, err := steady.Feed(start)
	must(t, err)
	var want []*dreyv1.Event
	for range 600 {
		steady.Apply(l.addRandom(random))
		events, err := ready(feed)
		must(t, err)
		for i, event := range events {
			if rebuilt.follow(t, event); event.GetChange().GetLast() != (i == len(events)-1) {
				t.Fatalf("event %d of %d is %v", i, len(events), event)
			}
		}
		if want = append(want, events...); !maps.Equal(rebuilt, contentOf()) {
			t.Fatalf("after entry %d the feed has rebuilt the keys %v, want %v", len(l.log), slices.Sorted(maps.Keys(rebuilt)), slices.Sorted(maps.Keys(contentOf())))
		}
	}

	var got []*dreyv1.Event
	shaken, after := open(t, ""), start
	for done := 0; done < len(l.log); {
		from, to := max(0, done-random.IntN(5)), min(len(l.log), done+1+random.IntN(30))
		shaken.ApplyBatch(l.log[from:to])
		if done = to; random.IntN(2) == 0 {
			must(t, shaken.db.Compact(t.Context()))
		} else {
			snapshot := snapshotOf(t, shaken)
			shaken = open(t, "")
			must(t, restore(shaken, snapshot))
		}
		if done >= recordedFrom {
			events, err := eventsAfter(shaken, after)
			must(t, err)
			got, after = append(got, events...), shaken.State().version()
		}
	}
	if !slices.EqualFunc(got, want, func(a, b *dreyv1.Event) bool { return proto.Equal(a, b) }) {
		t.Errorf("the moving consumer got %d events, which are not the %d of the other", len(got), len(want))
	}
	if !bytes.Equal(snapshotOf(t, steady), snapshotOf(t, shaken)) {
		t.Error("the replicas differ")
	}
}

func wantEvents(t *testing.T, r *Replica, after uint64, count int, wantErr error) {
	t.Helper()
	if events, err := eventsAfter(r, after); len(events) != count || !errors.Is(err, wantErr) {
		t.Fatalf("after version %d there are %d events (%v), want %d (%v)", after, len(events), err, count, wantErr)
	}
}

func TestHistoryIsDroppedByAgeAndNoGapIsPassedOver(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	tick := func(d time.Duration) {
		l.now = l.now.Add(d)
		r.Apply(l.add(new(peerpb.Entry)))
	}
	write := func(key string) uint64 {
		r.Apply(l.write(claim(key, make([]byte, partBytes), 0)))
		return r.State().version()
	}
	r.Apply(l.setHistory(time.Minute))
	first := write("a")
	write("b")
	tick(30 * time.Second)
	last := write("c")
	wantEvents(t, r, 0, 3, nil)
	slow, err := r.Feed(0) // It reads only the first commit ahead.
	must(t, err)

	if state := r.State(); state.TrimDue(l.now.Add(30*time.Second)) || !state.TrimDue(l.now.Add(32*time.Second)) {
		t.Error("the leader would not move the time on just when history is to be dropped")
	}
	tick(32 * time.Second)
	wantEvents(t, r, 0, 0, drey.ErrHistoryGone)
	wantEvents(t, r, first, 0, drey.ErrHistoryGone)
	wantEvents(t, r, first+1, 1, nil)
	if events, err := ready(slow); len(events) != 1 || !errors.Is(err, drey.ErrHistoryGone) {
		t.Errorf("a slow feed gives %d events and %v", len(events), err)
	}
	tick(time.Hour)
	wantEvents(t, r, last, 0, nil) // A consumer that has it all can wait for any time.

	// Founding a cluster on the data makes a gap, and so does turning history off.
	must(t, r.Adopt())
	wantEvents(t, r, last, 0, drey.ErrHistoryGone)
	l.log, l.now = l.log[:1], time.Now().Add(time.Second)
	adopted := r.State().version()
	last = write("d")
	wantEvents(t, r, adopted, 1, nil)
	r.Apply(l.setHistory(0))
	wantEvents(t, r, last, 0, drey.ErrHistoryGone)
	r.Apply(l.setHistory(time.Minute))
	wantEvents(t, r, last, 0, drey.ErrHistoryGone)
}

func TestRenewedKeyKeepsOneRowForItsExpiry(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	rows := func() (count int64) {
		must(t, r.View(func(tx drey.Tx) error {
			private, err := tx.Bucket(data.Private)
			must(t, err)
			count, err = private.Count(drey.Prefix(rowKey(lapseRow)))
			return err
		}))
		return count
	}
	r.Apply(l.setHistory(time.Minute))
	renew := claim("session", nil, time.Hour)
	renew.Conditions = nil
	for range 5 {
		l.now = l.now.Add(time.Second)
		r.Apply(l.write(renew))
	}
	renewed := rows()
	if r.Apply(l.setHistory(0)); renewed != 1 || rows() != 0 {
		t.Errorf("there are %d rows, and %d once history is off", renewed, rows())
	}
}
