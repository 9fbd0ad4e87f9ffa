package replica

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// While history is kept, each key that will lapse has a row in order of time, and the
// first entry whose time has reached it reports the key as expired.
//
// Deleting a range or a bucket leaves such rows behind, so each is checked against its
// key. That gives the same answer on every member: the store's clock is no later than
// the entry before, at which the key had not lapsed, so the store still shows it.

func lapseKey(lookup []byte, at time.Time) []byte {
	hash := sha256.Sum256(lookup) // The path and the key together may be too long for a key.
	return append(rowKey(lapseRow, uint64(at.UnixMilli())), hash[:16]...)
}

func (r *recorder) ChangeExpiry(path [][]byte, key []byte, from, to time.Time) error {
	return r.batch.moveLapse(path, key, from, to)
}

func (b *batch) moveLapse(path [][]byte, key []byte, from, to time.Time) error {
	lookup, err := proto.Marshal(&dreyv1.Lookup{Bucket: path, Key: key})
	if err == nil && from.After(b.Time()) {
		err = b.private.Delete(lapseKey(lookup, from))
	}
	if err == nil && to.After(b.Time()) {
		err = b.private.Put(lapseKey(lookup, to), lookup)
	}
	return err
}

// indexLapses makes the rows for all keys of the store.
func (b *batch) indexLapses() error {
	return eachExpiry(b.tx.Root(), nil, func(path [][]byte, key []byte, expiry time.Time) error {
		return b.moveLapse(path, key, time.Time{}, expiry)
	})
}

// eachExpiry visits the clients' keys that have an expiry, in a bucket and all below it.
func eachExpiry(bucket drey.Bucket, path [][]byte, visit func(path [][]byte, key []byte, expiry time.Time) error) error {
	for key := range bucket.Keys(drey.Range{}) {
		expiry, err := bucket.Expiry(key)
		if err == nil && !expiry.IsZero() {
			err = visit(path, key, expiry)
		}
		if err != nil {
			return err
		}
	}
	for children := bucket.Buckets(); children.Next(); {
		name := children.Key()
		if len(path) == 0 && string(name) == data.Private {
			continue
		}
		child, err := bucket.Bucket(string(name))
		if err == nil {
			err = eachExpiry(child, append(slices.Clip(path), name), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordLapses records the keys that have lapsed by the log's time.
func (b *batch) recordLapses() error {
	if !b.ExpiryDue(b.Time()) {
		return nil
	}
	due := drey.Range{Start: rowKey(lapseRow), End: rowKey(lapseRow, uint64(b.Time().UnixMilli()+1))}
	for key, lookup := range b.private.Scan(due) {
		if err := b.recordLapse(lookup, int64(binary.BigEndian.Uint64(key[1:]))); err != nil {
			return err
		}
	}
	return b.drop(due)
}

func (b *batch) recordLapse(encoded []byte, millisecond int64) error {
	var lookup dreyv1.Lookup
	if err := proto.Unmarshal(encoded, &lookup); err != nil {
		return err
	}
	var expiry time.Time
	bucket, err := data.Find(b.tx, lookup.GetBucket())
	if err == nil {
		expiry, err = bucket.Expiry(lookup.GetKey())
	}
	if data.IsMissing(err) {
		return nil
	}
	if err != nil || expiry.UnixMilli() != millisecond {
		return err
	}
	return b.recorder.Record(lookup.GetBucket(), &dreyv1.Change{Kind: dreyv1.Change_KIND_KEY_EXPIRED, Key: lookup.GetKey()})
}
