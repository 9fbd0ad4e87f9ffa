package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

// part is what a field gives a record. Several fields can give each, but only
// one of them on a line.
type part int

const (
	bucketPart part = iota
	keyPart
	valuePart
	expiryPart
	sequencePart
	partCount
)

type field struct {
	name     string
	part     part
	encoding encoding
}

const millisecondsField = "expiry_ms"

var fields = [...]field{
	{"key", keyPart, asText}, {"value", valuePart, asText}, {"bucket", bucketPart, asText},
	{"key_base64", keyPart, asBase64}, {"value_base64", valuePart, asBase64}, {"bucket_base64", bucketPart, asBase64},
	{"key_hex", keyPart, asHex}, {"value_hex", valuePart, asHex}, {"bucket_hex", bucketPart, asHex},
	{"expiry", expiryPart, asText}, {millisecondsField, expiryPart, asText},
	{"sequence", sequencePart, asText},
}

// findField returns an index of fields, or -1. It takes value_base64,
// VALUE_BASE64 and valueBase64 for one name.
func findField(name string) int {
	if exact := slices.IndexFunc(fields[:], func(f field) bool { return f.name == name }); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(fields[:], func(f field) bool {
		head, tail, _ := strings.Cut(f.name, "_")
		return strings.EqualFold(name, f.name) || strings.EqualFold(name, head+tail)
	})
}

// draft is a record whose line is still being read.
type draft struct {
	record
	seen    [len(fields)]bool
	givenBy [partCount]string // a field that is null gives nothing
	// nullValue is whether the field "value" is null, which counts only if the line has
	// a key and no other value.
	nullValue bool
	names     []string
}

func (d *draft) lastName() string { return d.names[len(d.names)-1] }

var errUnknownField = errors.New("the format has no such field")

// field reads the value of the field that d names last.
func (r *reader) field(d *draft) error {
	name := d.lastName()
	i := findField(name)
	switch {
	case name == failureField:
		return errors.New("the export that wrote this file failed here, so the file is not whole")
	case i < 0 && r.skipUnknown:
		_, _, err := r.item(asText, r.valueLimit)
		return err
	case i < 0:
		return errUnknownField
	case d.seen[i]:
		return errors.New("it is there twice")
	}
	d.seen[i] = true
	f := fields[i]
	if r.peek() == 'n' { // null, or an error
		d.nullValue = d.nullValue || f.name == "value"
		_, err := r.literal(cli.MaxKeyBytes)
		return err
	}
	if other := d.givenBy[f.part]; other != "" {
		return fmt.Errorf("%q is there too; give only one of them", other)
	}
	d.givenBy[f.part] = f.name
	return r.part(&d.record, f)
}

func (r *reader) part(into *record, f field) (err error) {
	switch f.part {
	case bucketPart:
		into.bucket, err = r.path(f.encoding)
	case keyPart:
		into.key, err = r.name(f.encoding)
	case valuePart:
		into.value, err = r.value(f.encoding)
	case expiryPart:
		var text []byte
		if text, err = r.scalar(asText, cli.MaxKeyBytes); err == nil {
			into.expiry, err = parseExpiry(string(text), f.name == millisecondsField)
		}
	case sequencePart:
		into.sequence, err = r.sequence()
	}
	return err
}

// scalar reads a string, or the digits of a number.
func (r *reader) scalar(how encoding, limit int) ([]byte, error) {
	data, found, err := r.item(how, limit)
	if err == nil && found != aString && found != aNumber {
		return nil, fmt.Errorf("want a string or a number, but found %s", found)
	}
	return data, err
}

// name reads a key, or the name of one bucket.
func (r *reader) name(how encoding) ([]byte, error) {
	name, err := r.scalar(how, cli.MaxKeyBytes)
	if err == nil && len(name) == 0 {
		return nil, errors.New("it is empty; a key or a bucket's name has 1 to 65,535 bytes")
	}
	return name, err
}

var errPathSize = errors.New("the path is over the limit of 1,048,576 names or 1 GiB")

// path reads an array of exact names, or a string as --bucket takes it.
func (r *reader) path(how encoding) (names []string, err error) {
	if !r.punctuation('[') {
		return r.pathInString(how)
	}
	for size := 0; !r.punctuation(']'); {
		if names != nil && !r.punctuation(',') {
			return nil, r.unexpected("a comma or ]")
		}
		name, err := r.name(how)
		if err != nil {
			return nil, fmt.Errorf("name %d: %w", len(names)+1, err)
		}
		if size += len(name); size > maxPathBytes || len(names) == maxPathNames {
			return nil, errPathSize
		}
		names = append(names, string(name))
	}
	return names, nil
}

func (r *reader) pathInString(how encoding) ([]string, error) {
	limit := cli.MaxKeyBytes
	if how == asText {
		limit = maxPathBytes
	}
	text, err := r.scalar(how, limit)
	switch {
	case err != nil || len(text) == 0:
		return nil, err
	case how != asText:
		return []string{string(text)}, nil
	case bytes.Count(text, []byte("/")) >= maxPathNames:
		return nil, errPathSize
	}
	names, err := escape.SplitPath(string(text))
	if err != nil {
		return nil, fmt.Errorf(`%w; or give the exact names in an array, as in ["outer","inner"]`, err)
	}
	return names, nil
}

func (r *reader) sequence() (uint64, error) {
	text, err := r.scalar(asText, cli.MaxKeyBytes)
	if err != nil {
		return 0, err
	}
	// A table with gaps in a column of whole numbers is often saved as 7.0.
	n, err := strconv.ParseUint(strings.TrimSuffix(string(text), ".0"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number from 0 to %d", escape.Quote(text), uint64(math.MaxUint64))
	}
	return n, nil
}

// complete checks that the parts make a key, or a bucket.
func (d *draft) complete() error {
	has := func(p part) bool { return d.givenBy[p] != "" }
	if has(keyPart) && !has(valuePart) && d.nullValue {
		d.value, d.givenBy[valuePart] = content.Small([]byte(aNull)), "value"
	}
	incomplete := has(keyPart) != has(valuePart) || !has(keyPart) && !has(bucketPart) && !has(sequencePart)
	switch {
	case incomplete && !d.namesKeyAndValue() && slices.ContainsFunc(d.names, func(name string) bool { return findField(name) < 0 }):
		return d.notOurs("")
	case has(keyPart) && !has(valuePart):
		return fmt.Errorf(`the value of key %s is missing; write "" for an empty value`, escape.Quote(d.key))
	case has(keyPart) && has(sequencePart):
		return errors.New("a sequence belongs to a bucket; give it on a line without a key")
	case !has(keyPart) && (has(valuePart) || !d.expiry.IsZero() || !has(bucketPart) && !has(sequencePart)):
		return fmt.Errorf("the key is missing or null; a line looks like %s", example)
	}
	return nil
}
