// Package data says what requests mean for a store: which are valid, and what
// they do. A lone server and a member of a cluster share it.
package data

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

const (
	// MaxValueBytes is the size of the largest value that may be written.
	MaxValueBytes = 64 << 20
	// MaxMessageBytes leaves room for a key and a path beside such a value.
	MaxMessageBytes = MaxValueBytes + 128<<10
	// LaneBytes is the size of a write's lane.
	LaneBytes = 16

	// Private names the child of the root in which a member keeps its own
	// records. No request may name it, and no backup holds it.
	Private = "\xff\xffdreyd"

	maxKeyBytes    = 1<<16 - 1
	maxBucketDepth = 64
	maxTTL         = 36525 * 24 * time.Hour
)

// CheckTxn refuses all that the store would. So a transaction that passes can
// fail only for a reason that lies in the machine, such as its disk.
func CheckTxn(txn *dreyv1.TxnRequest) error {
	if err := checkID(txn.GetId()); err != nil {
		return err
	}
	for _, condition := range txn.GetConditions() {
		if condition.GetTest() == nil {
			return invalid("a condition needs a test: exists or equals")
		}
		if err := CheckKey(condition.GetBucket(), condition.GetKey()); err != nil {
			return err
		}
	}
	for _, write := range txn.GetWrites() {
		if err := checkWrite(write); err != nil {
			return err
		}
	}
	return nil
}

// CheckIncrement is [CheckTxn] for an increment.
func CheckIncrement(request *dreyv1.IncrementRequest) error {
	if ttl := request.GetTtl(); ttl != nil && (!ttl.IsValid() || ttl.AsDuration() <= 0 || ttl.AsDuration() > maxTTL) {
		return invalid("the ttl of an increment must be above zero and at most 100 years; leave it out to keep the key for ever")
	}
	return cmp.Or(checkID(request.GetId()), CheckKey(request.GetBucket(), request.GetKey()))
}

// CheckSetHistory checks a period of history.
func CheckSetHistory(request *dreyv1.SetHistoryRequest) error {
	if period := request.GetPeriod(); !period.IsValid() || period.AsDuration() < 0 || period.AsDuration() > maxTTL {
		return invalid("history needs a period of at most 100 years, or of zero to keep none")
	}
	return nil
}

func checkID(id *dreyv1.WriteId) error {
	if id != nil && len(id.GetLane()) != LaneBytes {
		return invalid("the lane of an id must be %d bytes, and this one is %d", LaneBytes, len(id.GetLane()))
	}
	return nil
}

func checkWrite(write *dreyv1.Write) error {
	var id *dreyv1.WriteId
	var err error
	switch kind := write.GetKind().(type) {
	case *dreyv1.Write_Put:
		id, err = kind.Put.GetId(), checkPut(kind.Put)
	case *dreyv1.Write_Delete:
		id, err = kind.Delete.GetId(), CheckKey(kind.Delete.GetBucket(), kind.Delete.GetKey())
	case *dreyv1.Write_DeleteRange:
		id, err = kind.DeleteRange.GetId(), checkDeleteRange(kind.DeleteRange)
	case *dreyv1.Write_DeleteBucket:
		if len(kind.DeleteBucket.GetBucket()) == 0 {
			return invalid("the root bucket cannot be deleted; to delete its keys, use DeleteRange with all")
		}
		id, err = kind.DeleteBucket.GetId(), checkPath(kind.DeleteBucket.GetBucket())
	default:
		return invalid("a write needs a kind: put, delete, delete_range or delete_bucket")
	}
	if id != nil {
		return invalid("a write inside a transaction takes no id; give it to the transaction")
	}
	return err
}

func checkPut(put *dreyv1.PutRequest) error {
	if size := len(put.GetValue()); size > MaxValueBytes {
		return fault.New(codes.ResourceExhausted, dreyv1.Reason_REASON_VALUE_SIZE,
			fmt.Sprintf("a value must be at most 64 MiB, and this one is %d bytes; split it", size))
	}
	if ttl := put.GetTtl(); ttl != nil && (!ttl.IsValid() || ttl.AsDuration() > maxTTL) {
		return invalid("a ttl must be a valid duration of at most 100 years; leave it out to keep the key for ever")
	}
	return CheckKey(put.GetBucket(), put.GetKey())
}

func checkDeleteRange(request *dreyv1.DeleteRangeRequest) error {
	switch open := len(request.GetRange().GetStart())+len(request.GetRange().GetEnd()) == 0; {
	case open && !request.GetAll():
		return invalid("the range is open on both sides, which is every key; if that is meant, set all, or use Clear")
	case !open && request.GetAll():
		return invalid("give either a range or all, not both")
	}
	return CheckRange(request.GetBucket(), request.GetRange())
}

// CheckKey checks a key and the path to its bucket.
func CheckKey(path [][]byte, key []byte) error {
	if len(key) == 0 || len(key) > maxKeyBytes {
		return errKeySize("key", len(key))
	}
	return checkPath(path)
}

// CheckRange checks a range and the path to its bucket.
func CheckRange(path [][]byte, r *dreyv1.Range) error {
	// One byte more than a key, to name what follows the longest key.
	if size := max(len(r.GetStart()), len(r.GetEnd())); size > maxKeyBytes+1 {
		return errKeySize("range's bound", size)
	}
	return checkPath(path)
}

func checkPath(path [][]byte) error {
	if len(path) > maxBucketDepth {
		return invalid("a path may have at most %d buckets, and this one has %d", maxBucketDepth, len(path))
	}
	if len(path) > 0 && string(path[0]) == Private {
		return invalid("the bucket name %q is reserved; choose another", Private)
	}
	for _, name := range path {
		if len(name) == 0 || len(name) > maxKeyBytes {
			return errKeySize("bucket's name", len(name))
		}
	}
	return nil
}

func errKeySize(what string, size int) error {
	return fault.New(codes.InvalidArgument, dreyv1.Reason_REASON_KEY_SIZE,
		fmt.Sprintf("a %s must be 1 to 65,535 bytes, and this one is %d", what, size))
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
