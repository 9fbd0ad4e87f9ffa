package keyset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

const fewHeld, manyKeys = 40, 1500 // so that parts are dealt out again

func keyOf(line int) []byte { return fmt.Append(nil, "secret ", line) }

// filled returns a set that has manyKeys, and far too little memory for them.
func filled(t *testing.T) *Set {
	s := New(t.TempDir())
	s.maxHeld = fewHeld
	t.Cleanup(func() {
		s.Close()
		if left, err := os.ReadDir(s.dir); err != nil || len(left) > 0 || len(s.held) > fewHeld {
			t.Errorf("%d keys are held, and %v is left (%v)", len(s.held), left, err)
		}
	})
	for line := 1; line <= manyKeys; line++ {
		if err := s.Add(nil, keyOf(line), int64(line)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestRepeatsAreFoundBeyondWhatMemoryHolds(t *testing.T) {
	if err := filled(t).Finish(t.Context()); err != nil {
		t.Errorf("distinct keys gave %v", err)
	}
	for _, line := range []int{fewHeld + 1, manyKeys} {
		s := filled(t)
		err := errors.Join(s.Add(nil, keyOf(line), 9000), s.Finish(t.Context()))
		if want := fmt.Sprintf(`line 9000: the key "secret %d" is repeated: line %[1]d has it already`, line); fmt.Sprint(err) != want {
			t.Errorf("repeating line %d gave %v", line, err)
		}
	}
	if filled(t).Add(nil, keyOf(fewHeld), 9000) == nil {
		t.Error("a repeat of a key in memory is not found at once")
	}
}

func TestFilesGiveAwayNoKey(t *testing.T) {
	part := filled(t).parts[0]
	flushErr := part.out.Flush()
	content, err := io.ReadAll(io.NewSectionReader(part.file, 0, 1<<20))
	if err := errors.Join(flushErr, err); err != nil || len(content) == 0 || bytes.Contains(content, []byte("secret")) {
		t.Errorf("the file has %q, %v", content, err)
	}
}

func TestFailureIsNeverTakenForNoRepeat(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := filled(t).Finish(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("an interruption gave %v", err)
	}
	s := filled(t)
	if err := errors.Join(s.parts[0].out.Flush(), s.parts[0].file.Truncate(0)); err != nil || s.Finish(t.Context()) == nil {
		t.Errorf("a file that was cut passed (%v)", err)
	}
	s = New(filepath.Join(t.TempDir(), "missing"))
	s.maxHeld = 0
	if err := s.Add(nil, keyOf(1), 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
}

func TestBucketsKeepKeysApart(t *testing.T) {
	s := New(t.TempDir())
	for _, repeated := range []bool{false, true} {
		for _, names := range [][]string{{"abc"}, {"a", "bc"}, {"ab", "c"}, {"a", "b", "c"}, {"\x01abc"}} {
			last := len(names) - 1
			if err := s.Add(names[:last], []byte(names[last]), 1); (err != nil) != repeated {
				t.Errorf("%q gave %v", names, err)
			}
		}
	}
}
