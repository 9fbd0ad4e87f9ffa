package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// scriptedSource gives something else on each walk.
type scriptedSource struct{ walks []func(sink) error }

func (s *scriptedSource) walk(to sink, _ time.Time, _ func()) error {
	next := s.walks[0]
	s.walks = s.walks[1:]
	return next(to)
}

func (*scriptedSource) records() int64  { return 0 }
func (*scriptedSource) notes() []string { return nil }
func (*scriptedSource) close()          {}

// sample is one bucket with at most one key.
type sample struct {
	bucket, key, value string
	sequence           uint64
	expiry             time.Time
}

func (s sample) give(root sink) error {
	if s.bucket == "" {
		return nil
	}
	return root.bucket([]byte(s.bucket), func(to sink) error {
		if err := to.sequence(s.sequence); err != nil || s.key == "" {
			return err
		}
		return to.key([]byte(s.key), []byte(s.value), s.expiry)
	})
}

func TestVerifyingFindsEveryDifference(t *testing.T) {
	plain := sample{bucket: "b", key: "k", value: "v"}
	for _, other := range []sample{
		{},
		{bucket: "b"},
		{bucket: "c", key: "k", value: "v"},
		{bucket: "b", key: "l", value: "v"},
		{bucket: "b", key: "k", value: "w"},
		{bucket: "b", key: "k", value: "v", sequence: 1},
		{bucket: "b", key: "k", value: "v", expiry: time.Unix(1<<33, 0)},
	} {
		for _, walks := range [][]func(sink) error{{plain.give, other.give}, {other.give, plain.give}} {
			_, err := job{Staging: t.TempDir()}.transfer(&scriptedSource{walks}, new(meter))
			if err == nil || !strings.Contains(err.Error(), "the copy differs") {
				t.Errorf("%+v gave %v", other, err)
			}
		}
	}
}

func TestDamageThatComparingMissesIsFound(t *testing.T) {
	dir, value := t.TempDir(), bytes.Repeat([]byte("v"), 1<<20)
	must(t, withStore(dir, drey.Options{}, func(db *drey.DB) error {
		return db.Update(func(tx drey.Tx) error { return tx.Put([]byte("k"), value) })
	}))
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		content := readFile(t, path)
		if at := bytes.Index(content, value[:100]); at >= 0 {
			content[at+50]++
			must(t, os.WriteFile(path, content, 0o600))
		}
	}
	differs := errors.New("the copy differs")
	for compared, want := range map[error]error{nil: drey.ErrCorrupt, differs: differs} {
		must(t, withStore(dir, drey.Options{ReadOnly: true}, func(db *drey.DB) error {
			if err := checkBeside(db, new(meter), func(drey.Tx) error { return compared }); !errors.Is(err, want) {
				t.Errorf("comparing gave %v, and the result is %v, not %v", compared, err, want)
			}
			return nil
		}))
	}
}

func TestOversizeValue(t *testing.T) {
	huge := make([]byte, cli.MaxValueBytes+1) // never touched, so it costs no memory
	give := func(to sink) error {
		if err := to.key([]byte("huge"), huge, time.Time{}); err != nil {
			return err
		}
		return to.key([]byte("small"), []byte("v"), time.Time{})
	}
	_, err := job{Staging: t.TempDir()}.transfer(&scriptedSource{[]func(sink) error{give}}, new(meter))
	if err == nil || !strings.Contains(err.Error(), "--skip-oversize") {
		t.Fatalf("got %v", err)
	}
	j := job{Staging: t.TempDir(), SkipOversize: true}
	done, err := j.transfer(&scriptedSource{[]func(sink) error{give, give}}, new(meter))
	must(t, err)
	var output strings.Builder
	done.print(&output, "store", 0)
	result{output: output.String()}.want(t, cli.ExitOK, `not carried: key "huge" in the root bucket, with a value of 1,073,741,825 bytes`)
	wantSame(t, readStore(t, j.storeDir(), nil), contents{"small": "v"})
}
