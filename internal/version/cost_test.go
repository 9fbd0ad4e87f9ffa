package version

import (
	"testing"

	"github.com/dreydb/drey/internal/blob"
)

// The other files are nil, so a visit to any one of them panics.
func TestReleasingAHoldVisitsNoOtherFile(t *testing.T) {
	vs := ValueFiles{all: make([]*ValueFile, 100)}
	open := &ValueFile{File: new(blob.File), holds: 1}
	vs.all = append(vs.all, open)
	var commit Holds
	vs.Hold(open, &commit)
	vs.Release(commit)
	if open.holds != 1 {
		t.Errorf("%d holds are left, want 1", open.holds)
	}
}

// The files forget their sizes, so a visit to any one of them spoils the total.
func TestMeasuringObsoleteFilesVisitsNone(t *testing.T) {
	var s Set
	for died := range uint64(100) {
		s.obsolete.add(obsoleteFile{bytes: 7, died: died})
	}
	s.obsolete.takeUnpinned(pinning{version: 59})
	clear(s.obsolete.files)
	if count, bytes := s.Obsolete(); count != 40 || bytes != 7*40 {
		t.Errorf("got %d files of %d bytes, want 40 of 280", count, bytes)
	}
}

// pinning is readers who hold one version.
type pinning struct {
	Readers
	version uint64
}

func (p pinning) Pinned(yield func(uint64) bool) { yield(p.version) }
