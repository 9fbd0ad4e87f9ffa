package crashtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/table"
)

// This file sees which parts of the format a workload reaches, so that a change of
// sizes cannot quietly leave one out.

const (
	sharingPrefixes activity = "keys that share prefixes"
	packingKeys     activity = "a packed key"
	packingValues   activity = "a packed value"
	packingDensely  activity = "a dense dictionary"
	smallUnits      activity = "small encrypted units"
	packingSecrets  activity = "an encrypted dictionary"
	splitting       activity = "a rewrite in parts"
	converting      activity = "a Compact that changes the setting of tables"
	mixing          activity = "tables of both versions"
)

var newFormat = []activity{sharingPrefixes, packingKeys, packingValues, packingDensely, smallUnits, packingSecrets, splitting, converting}

// inSplitRewrite asks the stack, since the files of a part are like any others.
func inSplitRewrite() bool { return bytes.Contains(debug.Stack(), []byte(".writeParts")) }

// noteFormats looks at the tables that the manifest names.
func (r *run) noteFormats() error {
	if r.seen == nil || r.store == nil || r.displaced {
		return nil
	}
	f, err := r.inspect()
	if err != nil {
		return err
	}
	old := 0
	for _, t := range f.tree.SortedTables() {
		if t.Old {
			old++
		} else {
			err = errors.Join(err, r.noteFormatOf(t))
		}
	}
	if 0 < old && old < len(f.tree.Tables()) {
		r.note(mixing)
	}
	return err
}

func (r *run) noteFormatOf(t *table.Table) error {
	const largePageBytes = 4096
	stored, err := r.disk.ReadFile(filepath.Join(storePath, t.Name()))
	if err != nil {
		return err
	}
	defer t.Close()
	var rows table.Iterator
	var count, long, packed int
	rows.Reset(t, table.Strict)
	for each := rows.SeekGE(nil); each != nil; each = rows.Next() {
		count++
		long += bytes.Count(each.Key, []byte(longEnding))
		if each.Kind.IsPacked() {
			packed++
		}
	}
	for a, shown := range map[activity]bool{
		sharingPrefixes: !r.encrypted && t.DictionaryBytes == 0 && bytes.Count(stored, []byte("key/")) < count/2,
		packingKeys:     !r.encrypted && bytes.Count(stored, []byte(longEnding)) < long/2,
		packingValues:   packed > 0,
		packingDensely:  packed > 0 && t.Compression == compress.Zstd,
		packingSecrets:  packed > 0 && r.encrypted,
		smallUnits:      r.encrypted && t.FileBytes < largePageBytes,
	} {
		if shown {
			r.note(a)
		}
	}
	return rows.Err()
}

// changeCompression opens the store with another setting, and brings every table to it.
func (r *run) changeCompression() error {
	if err := r.close(); err != nil {
		return err
	}
	next := (r.compression + pick[compress.Method](r.random, 1, 2)) % (compress.Zstd + 1)
	r.locked(func() { r.compression = next })
	if err := r.open(); err != nil || r.store == nil {
		return err
	}
	if r.store.Stats().Tables > 0 {
		r.note(converting)
	}
	return r.convert()
}

// convert wants a Compact that succeeds to leave only tables of the present version and setting.
func (r *run) convert() error {
	if err := r.store.Compact(context.Background()); err != nil {
		return r.excuse(err)
	}
	f, err := r.inspect()
	if err != nil {
		return err
	}
	for t := range f.tree.Tables() {
		if t.Old || t.Compression != r.compression || r.compression == compress.None && t.DictionaryBytes > 0 {
			return fmt.Errorf("a Compact with setting %d leaves %+v", r.compression, t.Meta)
		}
	}
	return nil
}
