// Package quickjson decodes what json.Marshal writes several times as fast as
// json.Unmarshal does, with the same result.
//
// It reads only the usual form: no white space, and a struct's known fields in their
// order. It gives any other input, and any type that it does not know, to package
// encoding/json, which also words every error.
package quickjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A Decoder decodes values of type V. Any number of goroutines may use it.
type Decoder[V any] struct {
	// plan is nil if all of V is left to encoding/json.
	plan *plan
}

// NewDecoder studies V, and returns its decoder.
func NewDecoder[V any]() Decoder[V] {
	p := planOf(reflect.TypeFor[V](), nil)
	if p != nil && p.form == delegated {
		p = nil
	}
	return Decoder[V]{p}
}

// Decode is json.Unmarshal, into a value that is zero.
func (d Decoder[V]) Decode(data []byte, value *V) error {
	if d.decodeUsual(data, value) {
		return nil
	}
	var zero V
	*value = zero
	return json.Unmarshal(data, value)
}

// decodeUsual reports false, perhaps with value partly set, unless data is in the usual form.
func (d Decoder[V]) decodeUsual(data []byte, value *V) bool {
	if d.plan == nil {
		return false
	}
	p := parser{data: data}
	return p.value(d.plan, reflect.ValueOf(value).Elem()) && p.at == len(data)
}

// A plan says how to decode one type.
type plan struct {
	form form
	// element is for a pointer, a slice or a map, and fields for a struct.
	element *plan
	fields  []field
}

type form uint8

const (
	// delegated is a type whose values are each given to encoding/json.
	delegated form = iota
	unmarshaler
	text
	boolean
	signed
	unsigned
	float
	base64Bytes
	pointer
	slice
	stringMap
	object
)

type field struct {
	// label is the name as it is written, with its quotes and its colon.
	label string
	path  []int
	plan  *plan
}

var (
	unmarshalerType     = reflect.TypeFor[json.Unmarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()
)

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(unmarshalerType) || reflect.PointerTo(t).Implements(textUnmarshalerType)
}

// planOf returns the plan for a type that lies within those that enclose it. It
// returns nil if encoding/json would treat a value of the type differently by itself
// than inside another, which must then be delegated whole.
func planOf(t reflect.Type, enclosing []reflect.Type) *plan {
	named := t.Name() != ""
	switch {
	case !named && decodesItself(t), named && t.Kind() == reflect.Pointer:
		return nil
	case reflect.PointerTo(t).Implements(unmarshalerType):
		return &plan{form: unmarshaler}
	case decodesItself(t), t == reflect.TypeFor[json.Number](), slices.Contains(enclosing, t):
		return &plan{form: delegated}
	}
	enclosing = append(enclosing, t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &plan{form: text}
	case t.Kind() == reflect.Bool:
		return &plan{form: boolean}
	case zero.CanInt():
		return &plan{form: signed}
	case zero.CanUint():
		return &plan{form: unsigned}
	case zero.CanFloat():
		return &plan{form: float}
	case t.Kind() == reflect.Pointer:
		return planAround(pointer, t, enclosing)
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return &plan{form: base64Bytes}
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return planAround(slice, t, enclosing)
	case t.Kind() == reflect.Map && t.Key() == reflect.TypeFor[string]():
		return planAround(stringMap, t, enclosing)
	case t.Kind() == reflect.Struct:
		if p := (&plan{form: object}); p.addFields(t, nil, enclosing) {
			return p
		}
	}
	return &plan{form: delegated}
}

func planAround(f form, t reflect.Type, enclosing []reflect.Type) *plan {
	element := planOf(t.Elem(), enclosing)
	if element == nil {
		return &plan{form: delegated}
	}
	return &plan{form: f, element: element}
}

// addFields adds the fields of a struct that lies at path. It reports false if their
// names or options need the finer rules of encoding/json.
func (p *plan) addFields(t reflect.Type, path []int, enclosing []reflect.Type) bool {
	for f := range t.Fields() {
		tag, fieldPath := f.Tag.Get("json"), slices.Concat(path, f.Index)
		if tag == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		if f.Anonymous {
			if tag != "" || f.Type.Kind() != reflect.Struct || !p.addFields(f.Type, fieldPath, enclosing) {
				return false
			}
			continue
		}
		name, plain := nameOf(f.Name, tag)
		added := field{`"` + name + `":`, fieldPath, planOf(f.Type, enclosing)}
		if !plain || added.plan == nil || slices.ContainsFunc(p.fields, func(other field) bool { return other.label == added.label }) {
			return false
		}
		p.fields = append(p.fields, added)
	}
	return true
}

// nameOf returns a field's name in JSON, and whether its tag asks for nothing unusual.
func nameOf(fieldName, tag string) (name string, plain bool) {
	parts := strings.Split(tag, ",")
	for _, option := range parts[1:] {
		if option != "omitempty" && option != "omitzero" && option != "" {
			return "", false
		}
	}
	if parts[0] == "" {
		return fieldName, true
	}
	return parts[0], !strings.ContainsFunc(parts[0], func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}
