package main

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAFileWhoseFolderCannotBeSyncedIsNoSuccess(t *testing.T) {
	err := writeDurably(filepath.Join(t.TempDir(), "dump"), false, func(io.Writer) error {
		limitDescriptors(t, 0)
		return nil
	})
	if !errors.Is(err, syscall.EMFILE) || !errors.Is(err, errNotDurable) {
		t.Errorf("with no descriptor for the folder, writing gave %v", err)
	}
}

func TestNothingIsRenamedOntoANameThatCannotBeLookedUp(t *testing.T) {
	folder := newShell(t).folderOf(map[string]string{"temporary": "new"})
	err := publishFile(filepath.Join(folder, "temporary"), filepath.Join(folder, strings.Repeat("n", 256)), false)
	if lookUp, ok := errors.AsType[*fs.PathError](err); !ok || lookUp.Op != "lstat" {
		t.Errorf("got %v, want the failure to look the name up", err)
	}
}
