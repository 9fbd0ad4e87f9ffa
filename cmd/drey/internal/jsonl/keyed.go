package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/fieldname"
)

// maxRecordBytes bounds an object that is stored whole, and so is held in memory.
const maxRecordBytes = 64 << 20

// keyed reads an object of the user's own, as the value of the key in one of its fields.
func (r *reader) keyed() (record, error) {
	text, err := r.literal(maxRecordBytes)
	if err != nil {
		return record{}, err
	}
	names, values := members(text)
	at, err := fieldname.Find(names, r.keyField)
	switch {
	case err != nil:
		return record{}, err
	case at >= 0 && r.keySpelling != "" && names[at] != r.keySpelling:
		// It may be another field altogether, in a record that lacks the key.
		return record{}, fmt.Errorf("the key would come from field %s, but in the first record it is %s; spell it one way",
			escape.Quote(names[at]), escape.Quote(r.keySpelling))
	case at < 0:
		return record{}, fmt.Errorf("the key is missing: --key-field is %s, but the record's fields are %s%s",
			escape.Quote(r.keyField), fieldname.List(names), wrapperAdvice(names, values))
	case kindOf(values[at]) == aNull:
		return record{}, fmt.Errorf("the key is missing: field %s is null", escape.Quote(names[at]))
	}
	r.keySpelling = names[at]
	field := reader{scanner: scanner{unread: values[at], err: io.EOF}}
	key, err := field.name(asText)
	if err != nil {
		return record{}, fmt.Errorf("the key in field %s: %w", escape.Quote(names[at]), err)
	}
	return record{key: key, value: content.Small(text)}, nil
}

// members takes a valid object apart. The values are as they are written.
func members(object []byte) (names []string, values [][]byte) {
	var n nesting
	from := 1
	for i, c := range object {
		if n.depth == 1 && !n.inString && (c == ':' || c == ',' || c == '}') {
			switch text := bytes.TrimSpace(object[from:i]); {
			case c == ':':
				names = append(names, unquote(text))
			case len(text) > 0:
				values = append(values, text)
			}
			from = i + 1
		}
		n.pass(c)
	}
	return names, values
}

// unquote returns what a valid string stands for.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text)
	return text
}
