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

// Writer makes the writes of requests in a transaction.
type Writer struct {
	Tx drey.Tx
	At Moment
	// Recorder, unless nil, is told of each change.
	Recorder Recorder
}

// Apply runs a transaction that has passed [CheckTxn], and reports whether its
// conditions held. After an error, w.Tx must not commit.
func (w Writer) Apply(txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	for _, condition := range txn.GetConditions() {
		if held, err := w.holds(condition); err != nil || !held {
			return false, err
		}
	}
	for _, write := range txn.GetWrites() {
		if err := w.write(write); err != nil && !errors.Is(err, drey.ErrBucketNotFound) {
			return false, err
		}
	}
	return true, nil
}

func (w Writer) holds(condition *dreyv1.Condition) (bool, error) {
	bucket, exists, err := w.lookUp(condition.GetBucket(), condition.GetKey())
	if err != nil {
		return false, err
	}
	if _, compares := condition.GetTest().(*dreyv1.Condition_Equals); !compares {
		return exists == condition.GetExists(), nil
	}
	if !exists {
		return false, nil
	}
	if size, err := sizeOf(bucket, condition.GetKey()); err != nil || size != int64(len(condition.GetEquals())) {
		return false, err
	}
	value, err := bucket.Get(condition.GetKey())
	return bytes.Equal(value, condition.GetEquals()), err
}

// sizeOf comes before any read of a value. A store may have one that is too large to be
// read whole, and on a member that failure would stop every replica at the same entry.
func sizeOf(bucket drey.Bucket, key []byte) (int64, error) {
	value, err := bucket.Reader(key)
	if err != nil {
		return 0, err
	}
	return value.Size(), nil
}

// lookUp reports whether a key has a value, and if so returns its bucket.
func (w Writer) lookUp(path [][]byte, key []byte) (bucket drey.Bucket, exists bool, err error) {
	var expiry time.Time
	bucket, err = Find(w.Tx, path)
	if err == nil {
		expiry, err = bucket.Expiry(key)
	}
	if IsMissing(err) {
		return bucket, false, nil
	}
	return bucket, err == nil && (expiry.IsZero() || expiry.After(w.At.Time)), err
}

// IsMissing reports whether err says that a key or its bucket does not exist.
func IsMissing(err error) bool {
	return errors.Is(err, drey.ErrBucketNotFound) || errors.Is(err, drey.ErrNotFound)
}

// write returns [drey.ErrBucketNotFound] if there was nothing to delete.
func (w Writer) write(write *dreyv1.Write) error {
	switch kind := write.GetKind().(type) {
	case *dreyv1.Write_Put:
		return w.put(kind.Put)
	case *dreyv1.Write_Delete:
		return w.delete(kind.Delete.GetBucket(), kind.Delete.GetKey())
	case *dreyv1.Write_DeleteRange:
		return w.deleteRange(kind.DeleteRange)
	case *dreyv1.Write_DeleteBucket:
		return w.deleteBucket(kind.DeleteBucket.GetBucket())
	}
	return errors.New("a write is of a kind that this dreyd does not know; upgrade it")
}

func (w Writer) put(put *dreyv1.PutRequest) error {
	bucket, err := w.create(put.GetBucket())
	if err != nil {
		return err
	}
	ttl := put.GetTtl().AsDuration()
	if put.GetTtl() != nil && ttl <= 0 {
		return w.delete(put.GetBucket(), put.GetKey())
	}
	return w.changeKey(put.GetBucket(), bucket, put.GetKey(), func() (value []byte, err error) {
		if put.GetTtl() == nil {
			return put.GetValue(), bucket.Put(put.GetKey(), put.GetValue())
		}
		return put.GetValue(), bucket.PutTTL(put.GetKey(), put.GetValue(), w.At.Ahead+ttl)
	})
}

// create returns the bucket at path, making it and its parents if need be.
func (w Writer) create(path [][]byte) (drey.Bucket, error) {
	bucket := w.Tx.Root()
	for i, name := range path {
		child, err := bucket.Bucket(string(name))
		if errors.Is(err, drey.ErrBucketNotFound) {
			child, err = bucket.CreateBucket(string(name))
			if err == nil {
				err = w.record(path[:i+1], dreyv1.Change_KIND_BUCKET_CREATED, nil)
			}
		}
		if err != nil {
			return child, err
		}
		bucket = child
	}
	return bucket, nil
}

func (w Writer) delete(path [][]byte, key []byte) error {
	bucket, err := Find(w.Tx, path)
	if err != nil {
		return err
	}
	return w.changeKey(path, bucket, key, func() ([]byte, error) { return nil, bucket.Delete(key) })
}

func (w Writer) deleteRange(request *dreyv1.DeleteRangeRequest) error {
	bucket, err := Find(w.Tx, request.GetBucket())
	keys := Range(request.GetRange())
	switch {
	case err != nil, len(keys.End) > 0 && bytes.Compare(keys.Start, keys.End) >= 0:
		return err
	case request.GetAll():
		err = bucket.Clear()
	default:
		err = bucket.DeleteRange(keys)
	}
	if err != nil {
		return err
	}
	return w.record(request.GetBucket(), dreyv1.Change_KIND_RANGE_DELETED, &dreyv1.Range{Start: keys.Start, End: keys.End})
}

func (w Writer) deleteBucket(path [][]byte) error {
	name := string(path[len(path)-1])
	parent, err := Find(w.Tx, path[:len(path)-1])
	if err == nil {
		_, err = parent.Bucket(name) // Deleting a missing one is no error, and no change to record.
	}
	if err == nil {
		err = parent.DeleteBucket(name)
	}
	if err != nil {
		return err
	}
	return w.record(path, dreyv1.Change_KIND_BUCKET_DELETED, nil)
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
