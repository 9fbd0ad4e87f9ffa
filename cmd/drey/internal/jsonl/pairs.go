package jsonl

import (
	"errors"
	"fmt"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

// nextPair is next for objects whose names are keys. It holds one member at a time.
func (r *reader) nextPair() (_ record, more bool, err error) {
	for {
		first := !r.inPairs
		if first {
			if more, err := r.nextObject(); !more {
				return record{}, false, err
			}
			r.take("{")
		}
		key, err := r.memberName(first)
		r.inPairs = err == nil
		if errors.Is(err, errObjectEnds) {
			continue
		} else if err != nil {
			return record{}, false, err
		}
		if len(key) == 0 {
			return record{}, false, errors.New("the key is missing: a field's name is empty")
		}
		value, err := r.value(asText)
		if err != nil {
			return record{}, false, fmt.Errorf("field %s: %w", escape.Quote(key), err)
		}
		return record{key: key, value: value}, true, nil
	}
}
