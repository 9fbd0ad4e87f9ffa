package data

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/dreydb/drey"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Timestamp returns nil for never. A program that embeds the store may have set
// an expiry beyond what the message can say.
func Timestamp(expiry time.Time) *timestamppb.Timestamp {
	const lastSecond = 253402300799 // of the year 9999
	switch {
	case expiry.IsZero():
		return nil
	case expiry.Unix() > lastSecond:
		return &timestamppb.Timestamp{Seconds: lastSecond}
	}
	return timestamppb.New(expiry)
}

// ChangeKinds has the message's kind for each of the library's.
var ChangeKinds = map[drey.ChangeKind]dreyv1.Change_Kind{
	drey.KeyPut:        dreyv1.Change_KIND_KEY_PUT,
	drey.KeyDeleted:    dreyv1.Change_KIND_KEY_DELETED,
	drey.RangeDeleted:  dreyv1.Change_KIND_RANGE_DELETED,
	drey.BucketDeleted: dreyv1.Change_KIND_BUCKET_DELETED,
	drey.KeyExpired:    dreyv1.Change_KIND_KEY_EXPIRED,
	drey.BucketCreated: dreyv1.Change_KIND_BUCKET_CREATED,
	drey.BucketMoved:   dreyv1.Change_KIND_BUCKET_MOVED,
	drey.SequenceSet:   dreyv1.Change_KIND_SEQUENCE_SET,
}

// Change converts a change of the library's.
func Change(c drey.Change) *dreyv1.Change {
	change := &dreyv1.Change{Kind: ChangeKinds[c.Kind], Key: c.Key, Value: c.Value, Expiry: Timestamp(c.Expiry), Last: c.Last}
	if c.Kind == drey.RangeDeleted {
		change.Range = &dreyv1.Range{Start: c.Range.Start, End: c.Range.End}
	}
	return change
}

// Path converts the names of buckets to a message's path.
func Path(names []string) (path [][]byte) {
	for _, name := range names {
		path = append(path, []byte(name))
	}
	return path
}

// Names is the reverse of [Path].
func Names(path [][]byte) (names []string) {
	for _, name := range path {
		names = append(names, string(name))
	}
	return names
}
