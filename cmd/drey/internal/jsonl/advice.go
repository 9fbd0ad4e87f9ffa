package jsonl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/fieldname"
)

// wrapperAdvice is for a file such as {"items":[{"id":1}]}, whose records lie further in.
// A value may be only the start of one, or missing.
func wrapperAdvice(names []string, values [][]byte) string {
	for i, value := range values {
		inside, isArray := bytes.CutPrefix(value, []byte("["))
		if isArray && bytes.HasPrefix(bytes.TrimSpace(inside), []byte("{")) {
			return fmt.Sprintf("; if the records are those in %s, take them out first with jq '.[%[1]s]'", escape.Quote(names[i]))
		}
	}
	return ""
}

// foreign is the error for an object that is not in Drey's own format. It has read the
// name of a field that shows so, and reads on only to list the others.
func (r *reader) foreign(d *draft) error {
	const skippedBytes = 1 << 20
	values := make([][]byte, len(d.names)-1)
	var err error
	for err == nil && len(d.names) <= fieldname.Listed {
		r.peek()
		values = append(values, bytes.Clone(r.unread[:min(len(r.unread), 100)]))
		_, _, err = r.item(asText, skippedBytes)
		if err == nil {
			err = r.nextField(d, false)
		}
	}
	if r.failure() != nil && errors.Is(err, r.failure()) {
		return err
	}
	return d.notOurs(wrapperAdvice(d.names, values))
}

func (d *draft) namesKeyAndValue() bool {
	var named [partCount]bool
	for _, name := range d.names {
		if i := findField(name); i >= 0 {
			named[fields[i].part] = true
		}
	}
	return named[keyPart] && named[valuePart]
}

// notOurs lists the object's fields, with only such flags as would take it.
func (d *draft) notOurs(further string) error {
	other := "--pairs takes the names as keys"
	if d.namesKeyAndValue() {
		other = "--skip-unknown-fields ignores those that Drey's own format lacks"
	}
	return fmt.Errorf(`the fields are %s, not just "key" and "value"; --key-field NAME stores each whole record under one of them, and %s%s`,
		fieldname.List(d.names), other, further)
}
