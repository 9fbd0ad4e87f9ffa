package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// checkBeside checks the store while compare reads it, since the check needs no
// source and can take another core. An error of compare stops the check.
func checkBeside(db *drey.DB, m *meter, compare func(drey.Tx) error) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	checked := make(chan error, 1)
	go func() { checked <- db.Check(ctx) }()
	if err := db.View(compare); err != nil {
		stop()
		<-checked
		return err
	}
	m.begin("checking the store", 0)
	return <-checked
}

// verify fails unless a bucket holds exactly what fill gives.
func verify(copied drey.Bucket, path *bucketPath, fill func(sink) error) error {
	v := &verifier{copied: copied, path: path, keys: copied.Cursor(drey.Range{}), children: copied.Buckets()}
	switch err := fill(v); {
	case err != nil:
		return err
	case v.keys.Next():
		return v.differs("key %.100q is not in the source", v.keys.Key())
	case v.children.Next():
		return v.differs("bucket %.100q is not in the source", v.children.Key())
	}
	return nil
}

// verifier is a sink that steps through the copy beside the source.
type verifier struct {
	copied         drey.Bucket
	path           *bucketPath
	keys, children *drey.Cursor
}

func (v *verifier) differs(format string, args ...any) error {
	return failf(cli.ExitFailure, "the copy differs from the source in %v: %s\n"+
		"make sure that nothing writes to the source, and run this again", v.path, fmt.Sprintf(format, args...))
}

func (v *verifier) sequence(want uint64) error {
	got, err := v.copied.Sequence()
	if err == nil && got != want {
		err = v.differs("the sequence is %d, not %d", got, want)
	}
	return err
}

func (v *verifier) key(key, value []byte, expiry time.Time) error {
	switch {
	case len(value) > cli.MaxValueBytes: // the copier was told to leave it out
		return nil
	case !v.keys.Next() || !bytes.Equal(v.keys.Key(), key):
		return v.differs("key %.100q is not in its place", key)
	case !bytes.Equal(v.keys.Value(), value):
		return v.differs("key %.100q has another value", key)
	}
	got, err := v.copied.Expiry(key)
	if err == nil && !got.Equal(expiry) {
		err = v.differs("key %.100q has another expiry", key)
	}
	return err
}

func (v *verifier) bucket(name []byte, fill func(sink) error) error {
	if !v.children.Next() || !bytes.Equal(v.children.Key(), name) {
		return v.differs("bucket %.100q is not in its place", name)
	}
	child, err := v.copied.Bucket(string(name))
	if err != nil {
		return err
	}
	return verify(child, &bucketPath{v.path, name}, fill)
}
