package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/fieldname"
	"github.com/dreydb/drey/internal/cli"
)

// reader turns JSON into records.
type reader struct {
	scanner
	layout
	collector   collector
	skipUnknown bool
	keyField    string
	keySpelling string // of that field, in the first record
	pairs       bool
	inPairs     bool // an object of them has begun
	// valueLimit bounds a value that is held in memory. A string of over stageBytes
	// goes to stage instead, unless that is nil.
	valueLimit, stageBytes int
	stage                  StageFunc
	names                  []string // is reused by each draft
}

const example = `{"key":"a","value":"b"}`

// next returns the next record, unless the input has ended or has a fault.
func (r *reader) next() (next record, more bool, err error) {
	if r.pairs {
		return r.nextPair()
	}
	if more, err := r.nextObject(); !more {
		return record{}, false, err
	}
	// In lines of Drey's own format, the later of two for a key wins.
	mayRepeat := r.keyField == "" && !r.spanning
	if r.keyField != "" {
		next, err = r.keyed()
	} else {
		next, err = r.own()
	}
	if err == nil {
		err = r.endObject()
	}
	next.mayRepeat = mayRepeat
	return next, err == nil, err
}

// own reads an object in Drey's own format.
func (r *reader) own() (record, error) {
	r.take("{")
	d := draft{names: r.names[:0]}
	for first := true; ; first = false {
		if err := r.nextField(&d, first); errors.Is(err, errObjectEnds) {
			break
		} else if err != nil {
			return record{}, err
		}
		if err := r.field(&d); errors.Is(err, errUnknownField) {
			return record{}, r.foreign(&d)
		} else if err != nil {
			return record{}, fmt.Errorf("field %s: %w", escape.Quote(d.lastName()), err)
		}
	}
	r.names = d.names
	err := d.complete()
	return d.record, err
}

// nextField reads a field's name into d. That keeps only as many as a message lists.
func (r *reader) nextField(d *draft, first bool) error {
	name, err := r.memberName(first)
	if err == nil {
		d.names = append(d.names[:min(len(d.names), fieldname.Listed)], string(name))
	}
	return err
}

var errObjectEnds = errors.New("the object has no more fields")

// memberName reads up to the next value of an object, or returns errObjectEnds.
func (r *reader) memberName(first bool) ([]byte, error) {
	if r.punctuation('}') {
		return nil, errObjectEnds
	}
	if !first && !r.punctuation(',') {
		return nil, r.unexpected("a comma or }")
	}
	if next := r.peek(); next == '}' {
		return nil, syntaxError{errors.New("JSON allows no comma after the last field")}
	} else if next != '"' {
		return nil, r.unexpected("a field's name in double quotes")
	}
	if r.pairs {
		r.began = r.line
	}
	name, _, err := r.item(asText, cli.MaxKeyBytes)
	if err != nil {
		return nil, fmt.Errorf("a field's name: %w", err)
	}
	if !r.punctuation(':') {
		return nil, r.unexpected("a colon after " + escape.Quote(name))
	}
	return name, nil
}

// kind is a type of JSON, as a message names it.
type kind string

const (
	aString  kind = "a string"
	aNumber  kind = "a number"
	aBoolean kind = "true or false"
	anObject kind = "an object"
	anArray  kind = "an array"
	aNull    kind = "null"
)

// item reads one JSON value: the bytes that a string stands for, or the text of
// anything else, as it is written.
func (r *reader) item(how encoding, limit int) ([]byte, kind, error) {
	c := &r.collector
	if r.punctuation('"') {
		c.start(how, limit)
		if err := r.copyString(c); err != nil {
			return nil, "", err
		}
		data, err := c.finish()
		return data, aString, err
	}
	text, err := r.literal(limit)
	if err != nil {
		return nil, "", err
	}
	found := kindOf(text)
	if how != asText && found != aNull {
		return nil, "", fmt.Errorf("want a string, but found %s", found)
	}
	return text, found, nil
}

// value is item for the value of a key.
func (r *reader) value(how encoding) (content.Input, error) {
	c := &r.collector
	if r.stage == nil || !r.punctuation('"') {
		data, _, err := r.item(how, r.valueLimit)
		return content.Small(data), err
	}
	c.start(how, r.stageBytes)
	c.stage = r.stage
	err := r.copyString(c)
	var data []byte
	if err == nil {
		data, err = c.finish()
	}
	if c.overflow != nil {
		return c.overflow.finish(err)
	}
	return content.Small(data), err
}

// literal reads any value but a string. It drops the blanks from one that spans lines, so
// that neither indentation nor line endings are stored.
func (r *reader) literal(limit int) (text []byte, err error) {
	r.collector.start(asText, limit)
	switch first := r.peek(); {
	case first == '{' || first == '[':
		err = r.copyNested(&r.collector)
	case strings.IndexByte("-0123456789tfn", first) >= 0:
		err = r.copyWord(&r.collector)
	default:
		err = r.unexpected("a JSON value, such as a string in double quotes")
	}
	if err == nil {
		text, err = r.collector.finish()
	}
	switch {
	case err != nil:
		return nil, err
	case !json.Valid(text):
		return nil, fmt.Errorf("%s is not JSON: %w", escape.Quote(text), json.Unmarshal(text, new(json.RawMessage)))
	case !r.spanning || bytes.IndexByte(text, '\n') < 0:
		return text, nil
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}

func kindOf(literal []byte) kind {
	switch literal[0] {
	case '{':
		return anObject
	case '[':
		return anArray
	case 't', 'f':
		return aBoolean
	case 'n':
		return aNull
	}
	return aNumber
}
