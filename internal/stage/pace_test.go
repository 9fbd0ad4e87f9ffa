package stage

import (
	"errors"
	"testing"
)

// countedFile counts its syncs, and fails them with err.
type countedFile struct {
	written, syncs int64
	err            error
}

func (f *countedFile) Written() int64 { return f.written }

func (f *countedFile) StartSync() <-chan error {
	f.syncs++
	done := make(chan error, 1)
	done <- f.err
	return done
}

// countedCommits never have a sync under way.
type countedCommits struct{ syncs int64 }

func (c *countedCommits) Syncs() int64 { return c.syncs }
func (*countedCommits) AwaitSync()     {}

// grow writes so many more bytes, and returns the syncs that it took.
func (f *countedFile) grow(p *pacer, bytes int64) (syncs int64, err error) {
	before := f.syncs
	for end := f.written + bytes; f.written < end && err == nil; {
		f.written += 256 << 10
		err = p.keepUp()
	}
	return f.syncs - before, err
}

func TestStrideIsShortOnlyAmongCommits(t *testing.T) {
	file, commits := new(countedFile), new(countedCommits)
	p := newPacer(file, commits)
	for i, stride := range []int64{longStrideBytes, shortStrideBytes, longStrideBytes} {
		if stride == shortStrideBytes {
			commits.syncs++
		}
		if syncs, err := file.grow(p, quietBytes); err != nil || syncs != quietBytes/stride {
			t.Errorf("part %d took %d syncs, want %d; %v", i, syncs, quietBytes/stride, err)
		}
	}
}

func TestNoSyncFollowsOneThatFailed(t *testing.T) {
	file := &countedFile{err: errors.New("the disk is broken")}
	if syncs, err := file.grow(newPacer(file, new(countedCommits)), quietBytes); syncs != 1 || !errors.Is(err, file.err) {
		t.Errorf("got %v after %d syncs", err, syncs)
	}
}
