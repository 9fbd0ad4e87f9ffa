package quickjson

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
)

// A parser reads one document. Each method reports false if what it meets is not
// valid or not usual, and the parser is then of no more use.
type parser struct {
	data []byte
	at   int
	// copied is data as a string, once a string has been cut from it.
	copied string
}

// take passes over s, if that is next.
func (p *parser) take(s string) bool {
	if len(p.data)-p.at < len(s) || string(p.data[p.at:p.at+len(s)]) != s {
		return false
	}
	p.at += len(s)
	return true
}

func (p *parser) takeByte(b byte) bool {
	if p.peek() != b {
		return false
	}
	p.at++
	return true
}

// peek returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if p.at < len(p.data) {
		return p.data[p.at]
	}
	return 0
}

// value decodes into v, which is zero.
func (p *parser) value(how *plan, v reflect.Value) bool {
	if how.form != delegated && how.form != unmarshaler && p.peek() == 'n' {
		return p.take("null")
	}
	switch how.form {
	case text:
		s, ok := p.string()
		v.SetString(s)
		return ok
	case boolean:
		v.SetBool(p.take("true"))
		return v.Bool() || p.take("false")
	case signed:
		n, ok := p.int()
		v.SetInt(n)
		return ok && v.Int() == n
	case unsigned:
		n, ok := p.uint()
		v.SetUint(n)
		return ok && v.Uint() == n
	case float:
		f, err := strconv.ParseFloat(string(p.number()), v.Type().Bits())
		v.SetFloat(f)
		return err == nil
	case base64Bytes:
		return p.bytes(v)
	case pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return p.value(how.element, v.Elem())
	case slice:
		return p.slice(how.element, v)
	case stringMap:
		return p.stringMap(how.element, v)
	case object:
		return p.object(how.fields, v)
	case unmarshaler:
		return p.unmarshaler(v)
	}
	return p.delegate(v)
}

func (p *parser) object(fields []field, v reflect.Value) bool {
	if !p.takeByte('{') {
		return false
	}
	if p.takeByte('}') {
		return true
	}
	for i := range fields {
		f := &fields[i]
		if !p.take(f.label) {
			continue
		}
		if !p.value(f.plan, v.FieldByIndex(f.path)) {
			return false
		}
		if !p.takeByte(',') {
			return p.takeByte('}')
		}
	}
	return false
}

func (p *parser) slice(element *plan, v reflect.Value) bool {
	if !p.takeByte('[') {
		return false
	}
	if p.takeByte(']') {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		return true
	}
	const firstCapacity = 4
	v.Grow(firstCapacity)
	for i := 0; ; i++ {
		v.Grow(1)
		v.SetLen(i + 1)
		if !p.value(element, v.Index(i)) {
			return false
		}
		if !p.takeByte(',') {
			return p.takeByte(']')
		}
	}
}

func (p *parser) stringMap(element *plan, v reflect.Value) bool {
	if !p.takeByte('{') {
		return false
	}
	v.Set(reflect.MakeMap(v.Type()))
	if p.takeByte('}') {
		return true
	}
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for {
		name, ok := p.string()
		value.SetZero()
		if !ok || !p.takeByte(':') || !p.value(element, value) {
			return false
		}
		key.SetString(name)
		v.SetMapIndex(key, value)
		if !p.takeByte(',') {
			return p.takeByte('}')
		}
	}
}

func (p *parser) bytes(v reflect.Value) bool {
	encoded, ok := p.plainString()
	if !ok {
		return false
	}
	decoded, err := base64.StdEncoding.AppendDecode([]byte{}, encoded)
	v.SetBytes(decoded)
	return err == nil
}

// unmarshaler calls UnmarshalJSON itself for a plain string, such as a time.
func (p *parser) unmarshaler(v reflect.Value) bool {
	start := p.at
	if _, ok := p.plainString(); !ok {
		return p.delegate(v)
	}
	self, _ := reflect.TypeAssert[json.Unmarshaler](v.Addr())
	return self.UnmarshalJSON(p.data[start:p.at:p.at]) == nil
}

// delegate finds the end of the next value, and lets encoding/json judge and decode it.
func (p *parser) delegate(v reflect.Value) bool {
	start, depth, quoted := p.at, 0, false
	for ; p.at < len(p.data); p.at++ {
		b := p.data[p.at]
		if depth == 0 && !quoted && (b == ',' || b == '}' || b == ']') {
			break
		}
		switch {
		case quoted && b == '\\':
			p.at++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b <= ' ':
			return false
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		}
	}
	return !quoted && json.Unmarshal(p.data[start:p.at], v.Addr().Interface()) == nil
}
