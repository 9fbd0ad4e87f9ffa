package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

func TestRowsComeBackSortedAndShuffled(t *testing.T) {
	var want []Row
	var total int64
	for i := range 100 {
		want = append(want, Row{fmt.Appendf(nil, "%03d", i), bytes.Repeat([]byte{byte(i)}, i)})
		total += int64(3 + i)
	}
	path, reversed := filepath.Join(t.TempDir(), "rows"), slices.Clone(want)
	slices.Reverse(reversed)
	writeErr := Write(path, reversed, 1)
	f, err := Open(path)
	if err := errors.Join(writeErr, err); err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var sorted []Row
	for id := range f.Count {
		sorted = append(sorted, f.At(id))
	}
	if !reflect.DeepEqual(sorted, want) || f.Bytes != total {
		t.Errorf("got %d bytes in %q", f.Bytes, sorted)
	}
	byKey := func(a, b Row) int { return bytes.Compare(a.Key, b.Key) }
	shuffled := slices.Collect(f.Shuffled())
	if slices.IsSortedFunc(shuffled, byKey) || !reflect.DeepEqual(slices.SortedFunc(f.Shuffled(), byKey), want) {
		t.Errorf("a load has the order %q", shuffled)
	}
}

func TestADamagedFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows")
	if err := Write(path, []Row{{[]byte("key"), []byte("value")}}, 1); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int64{30, 3} {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path); err == nil {
			t.Errorf("the first %d bytes were opened", size)
		}
	}
}
