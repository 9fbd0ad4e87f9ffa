package wal

import (
	"errors"
	"testing"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

func TestReplayTellsATearFromDamage(t *testing.T) {
	spoil := func(record int) func(*Writer, []int64) error {
		return func(w *Writer, starts []int64) error { return w.out.WriteAhead([]byte{0xEE}, starts[record]+4) }
	}
	for name, c := range map[string]struct {
		change func(*Writer, []int64) error
		want   string
		err    error
	}{
		"intact":   {func(*Writer, []int64) error { return nil }, "abcd", nil},
		"synced":   {spoil(1), "a", seal.ErrCorrupt},
		"unsynced": {spoil(2), "ab", nil},
		"reused":   {func(w *Writer, _ []int64) error { w.Reuse(seal.ID{1}); return nil }, "", nil},
	} {
		dir, err := files.OpenDir(vfs.NewMemory(), "/", files.Limits{})
		w, createErr := Create(dir)
		if createErr != nil {
			t.Fatal(createErr)
		}
		w.Start(0)
		var starts []int64
		for i, rows := range []byte("abcd") {
			starts = append(starts, w.End())
			if err = errors.Join(err, w.Append([]byte{rows}, false)); i < 2 {
				err = errors.Join(err, w.Sync(w.End()))
			}
		}
		if err = errors.Join(err, c.change(w, starts)); err != nil {
			t.Fatal(err)
		}
		got := ""
		err = Replay(dir, []Segment{w.Segment}, func(rows []byte) error { got += string(rows); return nil })
		if got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: replayed %q, %v", name, got, err)
		}
	}
}
