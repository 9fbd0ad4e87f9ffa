package hostfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestRemovingAFolderSparesWhatHasTakenItsPath(t *testing.T) {
	for _, c := range []struct {
		change func(path string) error
		left   string
	}{
		{func(string) error { return nil }, "[]"},
		{os.RemoveAll, "[]"},
		{func(path string) error { return errors.Join(os.Rename(path, path+"-aside"), os.Mkdir(path, 0o700)) }, "[d a/ d a-aside/]"},
	} {
		home := t.TempDir()
		path := filepath.Join(home, "a")
		if err := os.MkdirAll(filepath.Join(path, "inner", "deeper"), 0o700); err != nil {
			t.Fatal(err)
		}
		folder, err := OpenFolder(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(c.change(path), folder.CloseAndRemoveAll()); err != nil {
			t.Fatal(err)
		}
		left, _ := os.ReadDir(home)
		inside, _ := filepath.Glob(filepath.Join(home, "*", "*"))
		if fmt.Sprint(left) != c.left || len(inside) > 0 {
			t.Errorf("left %v holding %v, want %s holding nothing", left, inside, c.left)
		}
		if runtime.GOOS == "windows" {
			break // An open folder cannot be moved or removed there.
		}
	}
}
