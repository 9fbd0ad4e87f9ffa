package storetest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
)

// Version1 is a store that the release of format 1 wrote, at one stage of its life.
type Version1 struct {
	*enginetest.Version1
	Stage enginetest.Stage
}

// ForVersion1 runs a test for each setting at each of the stages.
func ForVersion1(t *testing.T, test func(*testing.T, Version1), stages ...enginetest.Stage) {
	t.Helper()
	if len(stages) == 0 {
		t.Fatal("with no stage, the test would not run")
	}
	for _, store := range enginetest.Version1Stores() {
		for _, stage := range stages {
			t.Run(store.Name+"/"+string(stage), func(t *testing.T) { test(t, Version1{store, stage}) })
		}
	}
}

// Unpack returns a new folder that holds the store.
func (v Version1) Unpack(t *testing.T) string {
	t.Helper()
	dir := TempDir(t)
	for name, data := range v.Files[v.Stage] {
		Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

// Options returns those that the store was written with, and its clock.
func (v Version1) Options() drey.Options {
	return drey.Options{
		NoSync: true, EncryptionKey: v.Key, Compression: drey.Compression(v.Compression),
		Now: func() time.Time { return time.UnixMilli(1) },
	}
}
