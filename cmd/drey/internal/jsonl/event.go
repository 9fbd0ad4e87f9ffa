package jsonl

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strconv"
	"time"

	"github.com/dreydb/drey"
)

var kindNames = map[drey.ChangeKind]string{
	drey.KeyPut: "put", drey.KeyDeleted: "delete", drey.KeyExpired: "expire", drey.RangeDeleted: "delete_range",
	drey.BucketCreated: "create_bucket", drey.BucketMoved: "move_bucket", drey.BucketDeleted: "delete_bucket", drey.SequenceSet: "sequence",
}

// WriteEvent fills a line with an event of a feed, and ends it. If huge is not nil,
// it gives the value in place of the event.
func WriteEvent(l *Line, e drey.Event, huge io.Reader) error {
	l.Unsigned("version", e.Version).Text("time", e.Time.UTC().Format(time.RFC3339Nano))
	l.Text("kind", kindNames[e.Kind]).namedPath("bucket", asBytes(e.Bucket))
	switch e.Kind {
	case drey.KeyPut:
		l.Bytes("key", e.Key)
		if huge == nil {
			l.Bytes("value", e.Value)
		} else if err := l.stream("value", huge); err != nil {
			return err
		}
		l.Expiry(e.Expiry)
	case drey.KeyDeleted, drey.KeyExpired:
		l.Bytes("key", e.Key)
	case drey.RangeDeleted:
		if len(e.Range.Start) > 0 {
			l.Bytes("start", e.Range.Start)
		}
		if len(e.Range.End) > 0 {
			l.Bytes("end", e.Range.End)
		}
	case drey.BucketMoved:
		l.namedPath("to", asBytes(e.MovedTo))
	case drey.SequenceSet:
		l.Unsigned("sequence", e.Sequence)
	}
	return l.Literal("last", strconv.FormatBool(e.Last)).End()
}

// Unsigned adds a whole number that is not negative.
func (l *Line) Unsigned(name string, n uint64) *Line {
	return l.Literal(name, strconv.FormatUint(n, 10))
}

// stream adds data that can be read only once, and so is never taken for text.
func (l *Line) stream(name string, from io.Reader) error {
	l.Literal(name+string(l.encodingFor(false)), `"`)
	var err error
	if l.hex {
		_, err = io.Copy(hex.NewEncoder(l.out), from)
	} else {
		encoder := base64.NewEncoder(base64.StdEncoding, l.out)
		_, err = io.Copy(encoder, from)
		err = cmp.Or(err, encoder.Close())
	}
	if err != nil {
		return err
	}
	return l.out.WriteByte('"')
}

func asBytes(path []string) [][]byte {
	names := make([][]byte, len(path))
	for i, name := range path {
		names[i] = []byte(name)
	}
	return names
}
