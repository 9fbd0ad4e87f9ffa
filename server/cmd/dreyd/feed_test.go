package main

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// feedFromNow turns history on, and follows it.
func feedFromNow(t testing.TB, c *client.Client) (feed *client.Feed, after uint64) {
	t.Helper()
	ctx := within(t, 10*patience)
	must(t, c.SetHistory(ctx, time.Hour))
	history, err := c.History(ctx)
	must(t, err)
	feed, err = c.Feed(ctx, history.Version)
	must(t, err)
	t.Cleanup(feed.Close)
	return feed, history.Version
}

func nextEvent(t testing.TB, feed *client.Feed) drey.Event {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	event, err := feed.Next(ctx)
	must(t, err)
	return event
}

func describe(e drey.Event) string {
	text := fmt.Sprintf("%s %s:%s=%s", data.ChangeKinds[e.Kind].String()[len("KIND_"):], strings.Join(e.Bucket, "/"), e.Key, e.Value)
	if e.Kind == drey.RangeDeleted {
		text += fmt.Sprintf("[%s,%s)", e.Range.Start, e.Range.End)
	}
	return text + map[bool]string{false: " expiring"}[e.Expiry.IsZero()] + map[bool]string{true: "."}[e.Last]
}

func checkFeed(t *testing.T, root *client.Client) {
	ctx, c, k := within(t, patience), root.Bucket("feed"), []byte("k")
	_, err := c.Feed(ctx, 0)
	wantError(t, err, drey.ErrHistoryGone)
	wantCode(t, c.SetHistory(ctx, -time.Second), codes.InvalidArgument, "period")
	put(t, root, "earlier", "")
	feed, start := feedFromNow(t, c)
	_, err = c.Feed(ctx, 0)
	wantError(t, err, drey.ErrHistoryGone)
	_, err = c.Feed(ctx, start+1<<40)
	wantCode(t, err, codes.InvalidArgument, "another store")

	began := time.Now()
	_, err = c.Txn(ctx, nil, client.Put(k, []byte("1")).In("inner"), client.Put(k, nil), client.Delete(k), client.Delete(k).In("missing"))
	must(t, err)
	_, err = c.Txn(ctx, []client.Condition{client.Exists(k)}, client.Put(k, []byte("never")))
	must(t, err)
	_, err = c.Bucket("inner").Increment(ctx, k, 2)
	must(t, err)
	_, err = c.Txn(ctx, nil, client.DeleteRange(drey.Prefix(k)), client.Clear().In("inner"), client.DeleteBucket("inner"), client.DeleteBucket("missing"))
	must(t, err)
	must(t, c.PutTTL(ctx, k, []byte("brief"), 20*time.Millisecond))
	var events []drey.Event
	for _, want := range []string{
		"BUCKET_CREATED feed:=", "BUCKET_CREATED feed/inner:=", "KEY_PUT feed/inner:k=1", "KEY_PUT feed:k=", "KEY_DELETED feed:k=.",
		"KEY_PUT feed/inner:k=3.",
		"RANGE_DELETED feed:=[k,l)", "RANGE_DELETED feed/inner:=[,)", "BUCKET_DELETED feed/inner:=.",
		"KEY_PUT feed:k=brief expiring.", "KEY_EXPIRED feed:k=.",
	} {
		event := nextEvent(t, feed)
		if got := describe(event); got != want || event.Version <= start || event.Time.Before(began.Add(-time.Second)) {
			t.Fatalf("got %q, of version %d at %v, want %q", got, event.Version, event.Time, want)
		}
		events = append(events, event)
	}
	resumed, err := c.Feed(ctx, events[4].Version)
	must(t, err)
	for _, want := range events[5:] {
		if got := nextEvent(t, resumed); !reflect.DeepEqual(got, want) {
			t.Fatalf("a resumed feed gives %+v, want %+v", got, want)
		}
	}
	resumed.Close()
	_, err = resumed.Next(ctx)
	wantError(t, err, drey.ErrClosed)

	feed.Close()
	must(t, c.SetHistory(ctx, 0))
	put(t, c, "unrecorded", "")
	feedFromNow(t, c)
	_, err = c.Feed(ctx, events[len(events)-1].Version)
	wantError(t, err, drey.ErrHistoryGone)
	must(t, c.SetHistory(ctx, 0))
}

// The commit is several times what a stream holds in flight.
func TestFeedResumesInTheMiddleOfACommit(t *testing.T) {
	t.Parallel()
	const stall = 500 * time.Millisecond
	lone, members := startLone(t), startCluster(t, 3, "--election-timeout", "500ms")
	restart := func() {
		lone.kill()
		lone.args = []string{"--stall-timeout", stall.String()}
		lone.start()
	}
	for c, interruptions := range map[*client.Client]map[int]func(){
		dial(t, nil, lone.address): {0: restart, 600: func() { time.Sleep(stall * 3 / 2) }},
		members.dial():             {0: func() { members.leader().kill() }},
	} {
		feed, _ := feedFromNow(t, c)
		var writes []client.Write
		for i := range 1200 {
			writes = append(writes, client.Put(fmt.Append(nil, i), make([]byte, 10_000)))
		}
		_, err := c.Txn(within(t, patience), nil, writes...)
		must(t, err)
		put(t, c, "next", "commit")
		for i := range writes {
			if event := nextEvent(t, feed); string(event.Key) != fmt.Sprint(i) || len(event.Value) != 10_000 || event.Last != (i == len(writes)-1) {
				t.Fatalf("event %d has the key %s and %d bytes, and is the last: %v", i, event.Key, len(event.Value), event.Last)
			}
			if interrupt := interruptions[i]; interrupt != nil {
				interrupt()
			}
		}
		if got := describe(nextEvent(t, feed)); got != "KEY_PUT :next=commit." {
			t.Fatalf("the next event is %s", got)
		}
	}
}

func TestLoneFeedHasWhatAnEmbeddingProgramWrote(t *testing.T) {
	t.Parallel()
	server := newProcess(t)
	db, err := drey.Open(server.dir, nil)
	must(t, err)
	must(t, db.SetHistory(time.Hour))
	must(t, db.Put([]byte("huge"), make([]byte, data.MaxMessageBytes)))
	must(t, db.Update(func(tx drey.Tx) error {
		to, err := tx.CreateBucket("to")
		must(t, err)
		_, err = tx.CreateBucket("moved")
		must(t, err)
		must(t, tx.MoveBucket("moved", to))
		return to.SetSequence(7)
	}))
	must(t, db.Close())

	output, code := run(t, "history", "--server", server.start().address)
	if code != 0 || !strings.Contains(output, "kept for 1h0m0s") {
		t.Fatalf("exit code %d, output: %s", code, output)
	}
	c, ctx := dial(t, nil, server.address), within(t, patience)
	history, err := c.History(ctx)
	must(t, err)
	feed, err := c.Feed(ctx, history.After)
	must(t, err)
	event, err := feed.Next(ctx)
	if wantError(t, err, drey.ErrValueSize); string(event.Key) != "huge" || event.Value != nil {
		t.Fatalf("the first event is %s", describe(event))
	}
	nextEvent(t, feed)
	nextEvent(t, feed)
	if moved, set := nextEvent(t, feed), nextEvent(t, feed); !slices.Equal(moved.MovedTo, []string{"to", "moved"}) || set.Sequence != 7 {
		t.Fatalf("got %+v and %+v", moved, set)
	}
	for period, want := range map[string]int{"soon": 2, "0": 0} {
		if output, code := run(t, "history", period, "--server", server.address); code != want || code == 0 && !strings.Contains(output, "No history") {
			t.Errorf("for %s the exit code is %d, and the output: %s", period, code, output)
		}
	}
}

// consumer reads a feed while a load runs.
type consumer struct {
	start  uint64
	feed   *client.Feed
	events []drey.Event
	err    error
	done   chan struct{} // Its closing publishes events and err.
}

const endOfLoad = "the end"

func startConsumer(t *testing.T, c *client.Client) *consumer {
	r := &consumer{done: make(chan struct{})}
	r.feed, r.start = feedFromNow(t, c)
	go func() {
		defer close(r.done)
		for event := (drey.Event{}); r.err == nil && string(event.Key) != endOfLoad; {
			event, r.err = r.feed.Next(t.Context())
			r.events = append(r.events, event)
		}
	}()
	return r
}

// check wants each of the load's writes once, and the same events from every member.
func (r *consumer) check(c *testCluster, l *load) {
	t := l.t
	time.Sleep(2 * fleetingTTL)
	put(t, c.dial(), endOfLoad, "")
	defer time.AfterFunc(patience, r.feed.Close).Stop()
	<-r.done
	must(t, r.err)
	var entered, lapsed []string
	counted := 0
	for _, e := range r.events {
		switch {
		case e.Kind == drey.KeyExpired:
			lapsed = append(lapsed, string(e.Key))
		case e.Kind == drey.KeyPut && slices.Equal(e.Bucket, []string{"ledger"}):
			entered = append(entered, string(e.Key))
		case string(e.Key) == "counter":
			if counted++; string(e.Value) != strconv.Itoa(counted) {
				t.Fatalf("the feed has %s for increment %d", e.Value, counted)
			}
		}
	}
	slices.Sort(entered)
	slices.Sort(lapsed)
	if !slices.Equal(entered, l.ledger) || !slices.Equal(lapsed, l.ledger) || counted != len(l.sums) {
		t.Errorf("the feed has %d entries and %d expiries of %d, and %d increments of %d", len(entered), len(lapsed), len(l.ledger), counted, len(l.sums))
	}
	for _, m := range c.members {
		r.wantSameAt(m)
	}
	t.Logf("checked %d events of the feed", len(r.events))
}

func (r *consumer) wantSameAt(m *member) {
	stream, err := dreyv1.NewHistoryClient(connect(m.t, m.address)).Feed(within(m.t, patience), &dreyv1.FeedRequest{After: r.start})
	must(m.t, err)
	for rest := r.events; len(rest) > 0; {
		batch, err := stream.Recv()
		must(m.t, err)
		for _, e := range batch.GetEvents()[:min(len(rest), len(batch.GetEvents()))] {
			if want := rest[0]; e.GetVersion() != want.Version || string(e.GetChange().GetKey()) != string(want.Key) || !e.GetTime().AsTime().Equal(want.Time) {
				m.t.Fatalf("%s has %v in place of %+v", m.name, e, want)
			}
			rest = rest[1:]
		}
	}
}
