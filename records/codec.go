package records

import (
	"encoding/json"

	gojson "github.com/goccy/go-json"
)

// Codec is the [Option] that stores a table's records as something other than JSON.
type Codec[V any] struct {
	// Encode returns a record's bytes.
	Encode func(record V) ([]byte, error)
	// Decode fills in a zero record. It must neither change data nor keep any of it.
	Decode func(data []byte, record *V) error
}

//nolint:unused // the linter misses calls through a generic interface
func (c Codec[V]) addTo(t *table[V]) {
	if c.Encode == nil || c.Decode == nil {
		panic("records: a Codec needs both Encode and Decode")
	}
	t.codec = c
}

func jsonCodec[V any]() Codec[V] {
	return Codec[V]{
		// It passes a pointer, so that a MarshalJSON with a pointer receiver is used.
		Encode: func(record V) ([]byte, error) { return json.Marshal(&record) },
		// Decoding is most of a read, and this takes a seventh of encoding/json's time.
		Decode: func(data []byte, record *V) error { return gojson.Unmarshal(data, record) },
	}
}
