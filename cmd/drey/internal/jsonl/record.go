// Package jsonl reads and writes the contents of a store as JSON Lines. A line
// is a key, or a bucket itself:
//
//	{"bucket":["users"],"sequence":7}
//	{"bucket":["users"],"key":"ada","value_base64":"/w==","expiry":"2030-01-01T00:00:00Z"}
//
// It also reads other programs' JSON: records that have their key in some field, and
// objects whose names are keys.
//
// docs/command.md gives the format. Both directions stream, and neither holds a
// whole line. That is one reason not to decode with encoding/json; the others
// are that it replaces invalid text, and takes the last of two equal fields.
package jsonl

import (
	"time"

	"github.com/dreydb/drey/cmd/drey/internal/content"
)

// record is what one line says.
type record struct {
	bucket   []string
	key      []byte // nil on a line about the bucket itself
	value    content.Input
	expiry   time.Time // zero is never
	sequence uint64
	// mayRepeat lets it replace an earlier record of the same file.
	mayRepeat bool
}

// The limits on a line's path of buckets, once decoded.
const (
	maxPathNames = 1 << 20
	maxPathBytes = 1 << 30
)

// encoding is how a string stands for bytes. It is the end of a field's name.
type encoding string

const (
	asText   encoding = ""
	asBase64 encoding = "_base64"
	asHex    encoding = "_hex"
)

// Totals counts what an import or an export carried.
type Totals struct {
	Keys, ValueBytes int64
	Lapsed           int64 // keys whose expiry had passed, which Keys leaves out
}
