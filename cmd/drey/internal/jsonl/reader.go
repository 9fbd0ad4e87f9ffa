package jsonl

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

// reader turns lines into records. After a call, line is the one that it read.
type reader struct {
	scanner
	collector   collector
	skipUnknown bool
	// valueLimit bounds a value that is held in memory. A string of over stageBytes
	// goes to stage instead, unless that is nil.
	valueLimit, stageBytes int
	stage                  StageFunc
}

const example = `{"key":"a","value":"b"}`

// next returns the next record, unless the input has ended or has a fault.
func (r *reader) next() (_ record, more bool, err error) {
	if !r.skipBlankLines() {
		return record{}, false, r.failure()
	}
	if !r.take("{") {
		return record{}, false, r.notAnObject()
	}
	var d draft
	if err := r.fields(&d); err != nil {
		return record{}, false, err
	}
	if !endsLine(r.peek()) {
		return record{}, false, r.unexpected("the end of the line after its object")
	}
	err = d.complete()
	return d.record, err == nil, err
}

// notAnObject names the files that are given by mistake.
func (r *reader) notAnObject() error {
	switch {
	case r.take("["):
		return fmt.Errorf("this is a JSON array, not one object to a line such as %s; jq -c '.[]' converts an array of them", example)
	case r.take("\x1f\x8b"), r.take("\x28\xb5\x2f\xfd"):
		return errors.New("the file is compressed; unpack it into standard input, and import -")
	case r.take("\x89DREYDMP"):
		return errors.New("this is a dump, which 'drey restore' reads")
	case r.take("\x00"):
		return errors.New("this is neither UTF-8 nor UTF-16; save the file as UTF-8")
	}
	return r.unexpected("a JSON object such as " + example)
}

// fields reads the rest of an object.
func (r *reader) fields(d *draft) error {
	for first := true; !r.punctuation('}'); first = false {
		if !first && !r.punctuation(',') {
			return r.unexpected("a comma or }")
		}
		if next := r.peek(); next == '}' {
			return errors.New("JSON allows no comma after the last field")
		} else if next != '"' {
			return r.unexpected("a field's name in double quotes")
		}
		name, _, err := r.item(asText, cli.MaxKeyBytes)
		if err != nil {
			return fmt.Errorf("a field's name: %w", err)
		}
		if !r.punctuation(':') {
			return r.unexpected("a colon after " + escape.Quote(name))
		}
		if err := r.field(d, name); err != nil {
			return fmt.Errorf("field %s: %w", escape.Quote(name), err)
		}
	}
	return nil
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
	if err == nil && !json.Valid(text) {
		err = fmt.Errorf("%s is not JSON: %w", escape.Quote(text), json.Unmarshal(text, new(json.RawMessage)))
	}
	return text, err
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
