package data

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Moment is when a request takes effect. On a member that is the time in the
// log, which may be ahead of the store's clock. The zero Moment is the time at
// which the store's transaction started.
type Moment struct {
	Time time.Time
	// Ahead is how long after the start of the store's transaction that is.
	Ahead time.Duration
}

// Apply runs a transaction that has passed [CheckTxn], and reports whether its
// conditions held. After an error, tx must not commit.
func Apply(tx drey.Tx, txn *dreyv1.TxnRequest, at Moment) (succeeded bool, err error) {
	for _, condition := range txn.GetConditions() {
		if held, err := holds(tx, condition, at); err != nil || !held {
			return false, err
		}
	}
	for _, write := range txn.GetWrites() {
		if err := applyWrite(tx, write, at); err != nil && !errors.Is(err, drey.ErrBucketNotFound) {
			return false, err
		}
	}
	return true, nil
}

func holds(tx drey.Tx, condition *dreyv1.Condition, at Moment) (bool, error) {
	bucket, exists, err := lookUp(tx, condition.GetBucket(), condition.GetKey(), at)
	if err != nil {
		return false, err
	}
	if _, compares := condition.GetTest().(*dreyv1.Condition_Equals); !compares {
		return exists == condition.GetExists(), nil
	}
	if !exists {
		return false, nil
	}
	value, err := bucket.Get(condition.GetKey())
	if errors.Is(err, drey.ErrValueSize) {
		return false, nil // No message holds a value that could equal it.
	}
	return bytes.Equal(value, condition.GetEquals()), err
}

// lookUp reports whether a key has a value at a moment, and if so returns its bucket.
func lookUp(tx drey.Tx, path [][]byte, key []byte, at Moment) (bucket drey.Bucket, exists bool, err error) {
	var expiry time.Time
	bucket, err = Find(tx, path)
	if err == nil {
		expiry, err = bucket.Expiry(key)
	}
	if IsMissing(err) {
		return bucket, false, nil
	}
	return bucket, err == nil && (expiry.IsZero() || expiry.After(at.Time)), err
}

// IsMissing reports whether err says that a key or its bucket does not exist.
func IsMissing(err error) bool {
	return errors.Is(err, drey.ErrBucketNotFound) || errors.Is(err, drey.ErrNotFound)
}

// applyWrite returns [drey.ErrBucketNotFound] if there was nothing to delete.
func applyWrite(tx drey.Tx, write *dreyv1.Write, at Moment) error {
	switch kind := write.GetKind().(type) {
	case *dreyv1.Write_Put:
		return put(tx, kind.Put, at)
	case *dreyv1.Write_Delete:
		bucket, err := Find(tx, kind.Delete.GetBucket())
		if err != nil {
			return err
		}
		return bucket.Delete(kind.Delete.GetKey())
	case *dreyv1.Write_DeleteRange:
		bucket, err := Find(tx, kind.DeleteRange.GetBucket())
		if err != nil {
			return err
		}
		if kind.DeleteRange.GetAll() {
			return bucket.Clear()
		}
		return bucket.DeleteRange(Range(kind.DeleteRange.GetRange()))
	case *dreyv1.Write_DeleteBucket:
		path := kind.DeleteBucket.GetBucket()
		parent, err := Find(tx, path[:len(path)-1])
		if err != nil {
			return err
		}
		return parent.DeleteBucket(string(path[len(path)-1]))
	}
	return errors.New("a write is of a kind that this dreyd does not know; upgrade it")
}

func put(tx drey.Tx, put *dreyv1.PutRequest, at Moment) (err error) {
	bucket := tx.Root()
	for _, name := range put.GetBucket() {
		bucket, err = bucket.CreateBucket(string(name))
		if err != nil {
			return err
		}
	}
	switch ttl := put.GetTtl().AsDuration(); {
	case put.GetTtl() == nil:
		return bucket.Put(put.GetKey(), put.GetValue())
	case ttl <= 0:
		return bucket.Delete(put.GetKey())
	default:
		return bucket.PutTTL(put.GetKey(), put.GetValue(), at.Ahead+ttl)
	}
}

// Find returns the bucket at path, or [drey.ErrBucketNotFound].
func Find(tx drey.Tx, path [][]byte) (bucket drey.Bucket, err error) {
	bucket = tx.Root()
	for _, name := range path {
		bucket, err = bucket.Bucket(string(name))
		if err != nil {
			break
		}
	}
	return bucket, err
}

// Range converts a range, of which nil is everything.
func Range(r *dreyv1.Range) drey.Range { return drey.Range{Start: r.GetStart(), End: r.GetEnd()} }

var errDumped = errors.New("the dump is whole")

// Dump writes all but the private bucket to w. It calls pinned as soon as it has
// its snapshot, unless it fails first.
func Dump(db *drey.DB, w io.Writer, pinned func()) error {
	// An optimistic transaction can delete the bucket without holding anyone up,
	// and the error keeps it from committing.
	err := db.Optimistic(func(tx drey.Tx) error {
		pinned()
		if err := tx.DeleteBucket(Private); err != nil {
			return err
		}
		if _, err := tx.WriteTo(w); err != nil {
			return err
		}
		return errDumped
	})
	if errors.Is(err, errDumped) {
		return nil
	}
	return err
}
