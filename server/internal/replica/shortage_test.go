package replica

import (
	"bytes"
	"context"
	"errors"
	"io"
	"syscall"
	"testing"
	"testing/iotest"
)

func TestCommitOutlastsAShortage(t *testing.T) {
	r, l := open(t, ""), newLeader(t)
	entry, refusals := l.write(claim("key", nil, 0)), []error{syscall.EMFILE, syscall.ENOMEM, nil}
	var outcome Outcome
	must(t, r.commit(func(b *batch) (err error) {
		outcome, err = b.apply(entry)
		must(t, err)
		err, refusals = refusals[0], refusals[1:]
		return err
	}))
	if !outcome.Succeeded || r.State().Index != 1 {
		t.Fatalf("got %+v at index %d", outcome, r.State().Index)
	}
}

func TestRestoreMayBeRepeatedAfterAShortage(t *testing.T) {
	source, r, l := open(t, ""), open(t, ""), newLeader(t)
	source.Apply(l.write(claim("key", nil, 0)))
	snapshot := snapshotOf(t, source)
	cut := io.MultiReader(bytes.NewReader(snapshot[:len(snapshot)/2]), iotest.ErrReader(syscall.ENOMEM))
	if err := r.Restore(io.NopCloser(cut)); !errors.Is(err, syscall.ENOMEM) || context.Cause(r.Alive()) != nil {
		t.Fatalf("got %v, and the replica's failure is %v", err, context.Cause(r.Alive()))
	}
	must(t, restore(r, snapshot))
	wantOutcome(t, r, l.write(claim("key", nil, 0)), Outcome{})
}
