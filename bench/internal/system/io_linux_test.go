package system

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestASmallWriteIsCountedAsSmall(t *testing.T) {
	const size = 300
	path := filepath.Join(t.TempDir(), "file")
	before, err := ProcessIO()
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	writeErr := os.WriteFile(path, make([]byte, size), 0o600)
	after, afterErr := ProcessIO()
	if err := errors.Join(err, writeErr, afterErr); err != nil {
		t.Fatal(err)
	}
	// The Go runtime writes a few bytes of its own to wake its poller.
	if passed := after.Passed - before.Passed; passed < size || passed >= 2*size {
		t.Errorf("a write of %d bytes counted as %d", size, passed)
	}
}

func TestTheDeviceCountsWhatWasSynced(t *testing.T) {
	const size = 1 << 20
	dir := t.TempDir()
	before, err := DeviceWritten(dir)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	writeErr := errors.Join(os.WriteFile(filepath.Join(dir, "file"), make([]byte, size), 0o600), Quiesce(dir))
	after, afterErr := DeviceWritten(dir)
	if err := errors.Join(err, writeErr, afterErr); err != nil {
		t.Fatal(err)
	}
	if after-before < size {
		t.Errorf("a synced write of %d bytes counted as %d", size, after-before)
	}
}
