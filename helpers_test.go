package drey_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// need unwraps a call that must succeed, as in need(tx.Get(key))(t).
func need[T any](value T, err error) func(tester) T {
	return func(t tester) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

// wantError accepts only nil if want is nil.
func wantError(t tester, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantMention(t tester, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that mentions %q", err, word)
		}
	}
}

func wantEqual[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func wantAtMost[T int | int64](t tester, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: got %d, want at most %d", what, got, limit)
	}
}

func wantAtLeast[T int | int64](t tester, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Fatalf("%s: got %d, want at least %d", what, got, least)
	}
}

// getter is a DB, a Tx or a Bucket.
type getter interface {
	Get(key []byte) ([]byte, error)
}

func wantValue(t tester, from getter, key, want string) {
	t.Helper()
	wantEqual(t, fmt.Sprintf("value of %.40q", key), string(need(from.Get([]byte(key)))(t)), want)
}

func wantMissing(t tester, from getter, key string) {
	t.Helper()
	wantError(t, errorOf(from.Get([]byte(key))), drey.ErrNotFound)
}

// putter is a DB, a Tx or a Bucket.
type putter interface {
	Put(key, value []byte) error
}

// put writes rows, given as "a=1 b=2".
func put(t tester, to putter, rows string) {
	t.Helper()
	for row := range strings.FieldsSeq(rows) {
		key, value, _ := strings.Cut(row, "=")
		must(t, to.Put([]byte(key), []byte(value)))
	}
}

// wantRows compares a scan with rows given as for put.
func wantRows(t tester, scan iter.Seq2[[]byte, []byte], want string) {
	t.Helper()
	var rows []string
	for key, value := range scan {
		rows = append(rows, string(key)+"="+string(value))
	}
	wantEqual(t, "rows", strings.Join(rows, " "), want)
}

func childNames(b drey.Bucket) (names []string) {
	for c := b.Buckets(); c.Next(); {
		names = append(names, string(c.Key()))
	}
	return names
}

func countKeys(b drey.Bucket) int { return len(slices.Collect(b.Keys(everything))) }

var (
	everything = drey.Range{}
	errGiveUp  = errors.New("the test gives up")
	secretKey  = bytes.Repeat([]byte{7}, 32)
	otherKey   = bytes.Repeat([]byte{8}, 32)
)

func between(start, end string) drey.Range {
	return drey.Range{Start: []byte(start), End: []byte(end)}
}

// numbered returns keys that sort as their numbers do.
func numbered(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

// noise returns incompressible bytes that depend on the seed alone.
func noise(seed, size int) []byte {
	random := rand.NewPCG(uint64(seed), 0)
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint64())
	}
	return data
}

// putNumbered writes count keys, each with noise of its own.
func putNumbered(t tester, to putter, count, size int) {
	t.Helper()
	for i := range count {
		must(t, to.Put(numbered(i), noise(i, size)))
	}
}

// wantNumbered checks that a bucket holds just what putNumbered writes.
func wantNumbered(t tester, b drey.Bucket, count, size int) {
	t.Helper()
	i := 0
	for key, value := range b.Scan(everything) {
		if !bytes.Equal(key, numbered(i)) || !bytes.Equal(value, noise(i, size)) {
			t.Fatalf("row %d is %q = %.20x", i, key, value)
		}
		i++
	}
	wantEqual(t, "rows", i, count)
}

// ended returns a context that is over, with which Next does not wait.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// pending returns the changes that a watcher has ready.
func pending(t tester, w *drey.Watcher) (changes []drey.Change) {
	t.Helper()
	for ctx := ended(); ; {
		change, err := w.Next(ctx)
		if err != nil {
			wantError(t, err, context.Canceled)
			return changes
		}
		changes = append(changes, change)
	}
}

// clock moves only when told to. It starts at epoch.
type clock struct{ elapsed atomic.Int64 }

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *clock) now() time.Time          { return epoch.Add(time.Duration(c.elapsed.Load())) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// rounds is how often to repeat something: fewer times under -short.
func rounds(usual int) int {
	if testing.Short() {
		return (usual + 2) / 3
	}
	return usual
}

// patience bounds a wait for what is sure to happen.
const patience = time.Minute

func receive[T any](t tester, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("still waiting after %v", patience)
	}
	return value
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// inBackground runs work on a goroutine of its own.
func inBackground(work func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return done
}

// wantBlocked fails if work that must be waiting ends within a moment.
func wantBlocked(t tester, what string, done <-chan error) {
	t.Helper()
	select {
	case err := <-done:
		t.Fatalf("%s did not wait, and returned %v", what, err)
	case <-time.After(20 * time.Millisecond):
	}
}
