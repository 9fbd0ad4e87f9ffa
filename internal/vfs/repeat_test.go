package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOnlyPassingFailuresAreRepeated(t *testing.T) {
	busy, broken := errors.New("busy"), errors.New("broken")
	for name, c := range map[string][]error{ // what each call returns
		"at once":  {nil},
		"later":    {busy, busy, nil},
		"for good": {busy, broken},
		"too late": {busy, busy, busy, busy},
	} {
		calls := 0
		err := repeatWhile(func(err error) bool { return errors.Is(err, busy) }, 7*time.Millisecond, func() error {
			calls++
			return c[min(calls, len(c))-1]
		})
		if calls != len(c) || !errors.Is(err, c[len(c)-1]) {
			t.Errorf("%s: %v after %d calls, want the last of %v", name, err, calls, c)
		}
	}
}

func TestRenameReplacesAFileThatIsBrieflyOpen(t *testing.T) {
	dir := t.TempDir()
	folder, from, to := openFolder(t, Disk, dir), filepath.Join(dir, "from"), filepath.Join(dir, "to")
	if err := errors.Join(os.WriteFile(from, []byte("new"), filePerm), os.WriteFile(to, nil, filePerm)); err != nil {
		t.Fatal(err)
	}
	held, err := folder.Open("to")
	if err != nil {
		t.Fatal(err)
	}
	closed := make(chan error)
	time.AfterFunc(10*time.Millisecond, func() { closed <- held.Close() })
	renameErr := folder.Rename("from", "to")
	data, err := os.ReadFile(to)
	if err := errors.Join(renameErr, err, <-closed); err != nil || string(data) != "new" {
		t.Errorf("the file holds %q: %v", data, err)
	}
}
