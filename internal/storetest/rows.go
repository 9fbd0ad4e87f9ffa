package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
)

// Getter is a DB, a Tx or a Bucket.
type Getter interface {
	Get(key []byte) ([]byte, error)
}

// WantValue wants a key to have a value.
func WantValue(t Tester, from Getter, key, want string) {
	t.Helper()
	WantEqual(t, fmt.Sprintf("value of %.40q", key), string(Need(from.Get([]byte(key)))(t)), want)
}

// WantMissing wants a key to be absent.
func WantMissing(t Tester, from Getter, key string) {
	t.Helper()
	WantError(t, ErrorOf(from.Get([]byte(key))), drey.ErrNotFound)
}

// Putter is a DB, a Tx or a Bucket.
type Putter interface {
	Put(key, value []byte) error
}

// Put writes rows, given as "a=1 b=2".
func Put(t Tester, to Putter, rows string) {
	t.Helper()
	for row := range strings.FieldsSeq(rows) {
		key, value, _ := strings.Cut(row, "=")
		Must(t, to.Put([]byte(key), []byte(value)))
	}
}

// WantRows compares a scan with rows given as for Put.
func WantRows(t Tester, scan iter.Seq2[[]byte, []byte], want string) {
	t.Helper()
	var rows []string
	for key, value := range scan {
		rows = append(rows, string(key)+"="+string(value))
	}
	WantEqual(t, "rows", strings.Join(rows, " "), want)
}

// WantMoves runs a script such as "Seek(b):c Next:", in which each move is
// followed by the key that it must land on, if any.
func WantMoves(t *testing.T, c *drey.Cursor, script string) {
	t.Helper()
	for i, step := range strings.Fields(script) {
		name, want, _ := strings.Cut(step, ":")
		move := map[string]func() bool{"First": c.First, "Last": c.Last, "Next": c.Next, "Prev": c.Prev}[name]
		if key, ok := strings.CutPrefix(name, "Seek("); ok {
			move = func() bool { return c.Seek([]byte(strings.TrimSuffix(key, ")"))) }
		}
		if landed := move(); landed != (want != "") || string(c.Key()) != want || !landed && (c.Key() != nil || c.Value() != nil) {
			t.Fatalf("move %d of %q gave %t at %q = %q", i+1, script, landed, c.Key(), c.Value())
		}
	}
}

// WantNothingToIterate wants every way through a bucket to find nothing.
func WantNothingToIterate(t *testing.T, b drey.Bucket) {
	t.Helper()
	WantRows(t, b.Scan(All), "")
	WantRows(t, b.Backward(All), "")
	WantEqual(t, "keys and children", CountKeys(b)+len(ChildNames(b)), 0)
	WantMoves(t, b.Cursor(All), "First: Last:")
}

// ReadErrors calls every method of a bucket that reads and can fail.
func ReadErrors(b drey.Bucket) []error {
	key := []byte("a")
	return []error{ErrorOf(b.Get(key)), ErrorOf(b.Has(key)), ErrorOf(b.Expiry(key)), ErrorOf(b.Bucket("x")), ErrorOf(b.Sequence())}
}

// WriteErrors calls every method of a bucket that writes.
func WriteErrors(b drey.Bucket) []error {
	key := []byte("a")
	return []error{
		b.Put(key, nil), b.PutTTL(key, nil, time.Hour), b.Expire(key, Epoch), b.Delete(key), b.DeleteRange(drey.Prefix(key)), b.Clear(),
		ErrorOf(b.CreateBucket("x")), b.DeleteBucket("x"), b.MoveBucket("x", b), ErrorOf(b.NextSequence()), b.SetSequence(1),
	}
}

// CreatePath returns the bucket at a path such as "a/b", which it creates.
func CreatePath(t Tester, tx drey.Tx, path string) drey.Bucket {
	t.Helper()
	b := tx.Root()
	for name := range strings.SplitSeq(path, "/") {
		b = Need(b.CreateBucket(name))(t)
	}
	return b
}

// ChildNames lists a bucket's children in order.
func ChildNames(b drey.Bucket) (names []string) {
	for c := b.Buckets(); c.Next(); {
		names = append(names, string(c.Key()))
	}
	return names
}

// CountKeys counts a bucket's keys by scanning them.
func CountKeys(b drey.Bucket) int { return len(slices.Collect(b.Keys(All))) }

// PutNumbered writes count keys, each with noise of its own.
func PutNumbered(t Tester, to Putter, count, size int) {
	t.Helper()
	for i := range count {
		Must(t, to.Put(Numbered(i), Noise(i, size)))
	}
}

// WantNumbered checks that a bucket holds just what PutNumbered writes.
func WantNumbered(t Tester, b drey.Bucket, count, size int) {
	t.Helper()
	i := 0
	for key, value := range b.Scan(All) {
		if !bytes.Equal(key, Numbered(i)) || !bytes.Equal(value, Noise(i, size)) {
			t.Fatalf("row %d is %q = %.20x", i, key, value)
		}
		i++
	}
	WantEqual(t, "rows", i, count)
}

// ReadNumber counts a missing key as 0.
func ReadNumber(from Getter, key []byte) (int, error) {
	value, err := from.Get(key)
	if errors.Is(err, drey.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(value)))
}

// Increment returns a transaction that adds 1 to the number under key.
func Increment(key []byte) func(drey.Tx) error {
	return func(tx drey.Tx) error {
		n, err := ReadNumber(tx, key)
		return errors.Join(err, tx.Put(key, []byte(strconv.Itoa(n+1))))
	}
}
