package jsonl

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/keyset"
	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/cli"
)

// ImportOptions says how to read a file.
type ImportOptions struct {
	// Started is what the store's clock gave at the start of the transaction.
	// Knowing it lets one write set both a value and its exact expiry.
	Started time.Time
	// SkipUnknownFields ignores fields that the format lacks, instead of failing.
	SkipUnknownFields bool
	// KeyField, if set, makes each object the value of the key in that field.
	KeyField string
	// Pairs makes each field of each object a key with its value.
	Pairs bool
	// TopName is the name of the bucket that is imported into, if it has one.
	TopName string
	// Stage takes the strings that are too large to keep in memory. Without it a value
	// is at most 1 GiB, as one that is not a string always is.
	Stage StageFunc
}

// Import stores all of text, which is UTF-8, in top or in the buckets inside it. It notes
// in seen the keys that may not repeat. After an error, which names its line, the
// transaction must not commit.
func Import(top drey.Bucket, text io.Reader, seen *keyset.Set, options ImportOptions) (Totals, error) {
	return importStaging(top, text, seen, options, content.SmallBytes)
}

func importStaging(top drey.Bucket, text io.Reader, seen *keyset.Set, options ImportOptions, stageBytes int) (Totals, error) {
	lines := reader{
		scanner: newScanner(text), skipUnknown: options.SkipUnknownFields, keyField: options.KeyField, pairs: options.Pairs,
		valueLimit: cli.MaxValueBytes, stageBytes: stageBytes, stage: options.Stage,
	}
	im := importer{trail: []drey.Bucket{top}, seen: seen, started: options.Started, foundEmpty: map[drey.Bucket]bool{}}
	if options.TopName == collections.BucketName {
		if err := im.needEmpty(top); err != nil {
			return Totals{}, err
		}
	}
	for {
		r, more, err := lines.next()
		if more {
			err = im.store(r, lines.began)
		}
		if err != nil {
			return im.totals, fmt.Errorf("%s: %w", lines.place(err), err)
		}
		if !more {
			return im.totals, nil
		}
	}
}

type importer struct {
	path    []string      // of the last line, since lines come in runs
	trail   []drey.Bucket // the top, and then a bucket for each name of path
	seen    *keyset.Set
	started time.Time
	totals  Totals
	// foundEmpty is the buckets of collections that hold only what was imported.
	foundEmpty map[drey.Bucket]bool
}

func (im *importer) store(r record, line int64) error {
	defer r.value.Discard() // which takes nothing from a transaction that has put it
	bucket, err := im.enter(r.bucket)
	if err != nil {
		return err
	}
	if r.key == nil {
		return raiseSequence(bucket, r.sequence)
	}
	if !r.mayRepeat {
		if err := im.seen.Add(r.bucket, r.key, line); err != nil {
			return err
		}
	}
	if im.foundEmpty[bucket] {
		if err := needAbsent(bucket, r.key); err != nil {
			return err
		}
	}
	if !r.expiry.IsZero() && !r.expiry.After(im.started) {
		im.totals.Lapsed++
		return bucket.Delete(r.key) // as if it had been stored just in time
	}
	im.totals.Keys++
	im.totals.ValueBytes += r.value.Size
	if r.expiry.IsZero() {
		return r.value.Put(bucket, r.key, im.started, 0)
	}
	if ttl := r.expiry.Sub(im.started); ttl < math.MaxInt64 {
		return r.value.Put(bucket, r.key, im.started, ttl)
	}
	// No Duration reaches that far, so the value is written twice.
	if err := r.value.Put(bucket, r.key, im.started, 0); err != nil {
		return err
	}
	return bucket.Expire(r.key, r.expiry)
}

// enter returns the bucket at path, making it and its parents if need be.
func (im *importer) enter(path []string) (drey.Bucket, error) {
	shared := 0
	for shared < min(len(path), len(im.path)) && path[shared] == im.path[shared] {
		shared++
	}
	im.path, im.trail = slices.Delete(im.path, shared, len(im.path)), im.trail[:shared+1]
	for _, name := range path[shared:] {
		child, err := im.trail[len(im.path)].CreateBucket(name)
		if err == nil && name == collections.BucketName {
			err = im.needEmpty(child)
		}
		if err != nil {
			return child, err
		}
		im.path, im.trail = append(im.path, name), append(im.trail, child)
	}
	return im.trail[len(path)], nil
}

// needEmpty refuses to mix the rows of collections, since those of one structure
// must agree with each other.
func (im *importer) needEmpty(rows drey.Bucket) error {
	if !im.foundEmpty[rows] && rows.Cursor(drey.Range{}).First() {
		return errors.New("its bucket already has collections, which an import cannot merge; import into a new store or --bucket")
	}
	im.foundEmpty[rows] = true
	return nil
}

// needAbsent refuses a second version of a collection, which would mix with the first.
func needAbsent(rows drey.Bucket, key []byte) error {
	if present, err := rows.Has(key); err != nil || !present {
		return err
	}
	return errors.New("it repeats a row of collections, as two exports joined together do; import each into its own --bucket")
}

// raiseSequence never lowers one, which would hand out numbers that are in use.
func raiseSequence(bucket drey.Bucket, to uint64) error {
	if present, err := bucket.Sequence(); err != nil || present >= to {
		return err
	}
	return bucket.SetSequence(to)
}
