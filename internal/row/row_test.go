package row

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestRowsRoundTripAtTheEdgesOfBothForms(t *testing.T) {
	for _, keySize := range []int{1, maxShortKey, maxShortKey + 1, 65544} {
		for _, size := range []int{0, maxShortPayload - ExpiryBytes, maxShortPayload, maxShortPayload + 1} {
			for _, expiry := range []int64{Never, 77} {
				key, body := bytes.Repeat([]byte{'k'}, keySize), bytes.Repeat([]byte{'v'}, size)
				encoded := Append(nil, Inline, key, body, expiry)
				var r Row
				if r.Decode(encoded) != len(encoded) || r.Size() != len(encoded) || !bytes.Equal(r.Key, key) ||
					!bytes.Equal(r.Body(), body) || r.Expiry() != expiry || !r.Live(76) || r.Live(77) != (expiry == Never) ||
					r.Decode(encoded[:len(encoded)-1]) != 0 {
					t.Errorf("key of %d, body of %d, expiry %d", keySize, size, expiry)
				}
			}
		}
	}
}

func TestUnionHoldsTheSameKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var list Spans
		var held [40]bool
		for range 5 {
			start, size := random.IntN(30), 1+random.IntN(6)
			list = append(list, Span{Start: []byte{byte(start)}, End: []byte{byte(start + size)}})
			for i := range size {
				held[start+i] = true
			}
		}
		list = list.Union()
		for key, want := range held {
			if list.Overlaps(Point([]byte{byte(key)})) != want {
				t.Fatalf("%v: key %d should be held: %v", list, key, want)
			}
		}
	}
}
