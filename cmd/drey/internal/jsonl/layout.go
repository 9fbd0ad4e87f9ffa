package jsonl

import (
	"errors"
	"fmt"
)

// layout is where a reader is among the objects of a file, which lie one after another or
// in arrays.
type layout struct {
	inArray  bool
	elements int64 // of that array, so far
	// began is the line of the object or the pair that is being read, or else 0.
	began int64
}

// nextObject moves to the brace that opens an object, unless the input has ended or has a fault.
func (r *reader) nextObject() (more bool, err error) {
	r.began = 0
	for !r.inArray || r.punctuation(']') {
		r.inArray, r.spanning = false, false
		if !r.skipBlankLines() {
			return false, r.failure()
		}
		if !r.take("[") {
			r.spanning = r.pairs || r.braceEndsLine()
			return r.atObject()
		}
		r.inArray, r.spanning, r.elements = true, true, 0
	}
	r.elements++
	if r.elements > 1 && !r.punctuation(',') {
		return false, r.unexpected("a comma or ]")
	}
	if r.peek() == ']' {
		return false, errors.New("JSON allows no comma after the last record")
	}
	return r.atObject()
}

func (r *reader) atObject() (bool, error) {
	if r.peek() != '{' {
		return false, r.unexpected("a JSON object such as " + example)
	}
	r.began = r.line
	return true, nil
}

// braceEndsLine tells an indented object from a line of JSON Lines. Only the first may
// span lines, so that a line which is cut short is blamed, and not the one after it.
func (r *reader) braceEndsLine() bool {
	const mostBlanks = 80
	for i := 1; i <= mostBlanks && r.has(i+1); i++ {
		if c := r.unread[i]; c != ' ' && c != '\t' {
			return endsLine(c)
		}
	}
	return false
}

// endObject checks what follows the brace that closes an object.
func (r *reader) endObject() error {
	if r.inArray {
		return nil
	}
	r.spanning = false
	if !endsLine(r.peek()) {
		return r.unexpected("the end of the line after its object")
	}
	return nil
}

// place names where the record that is being read begins. A whole array may be on one line.
func (r *reader) place(err error) string {
	line := r.began
	if _, isSyntax := errors.AsType[syntaxError](err); isSyntax || line == 0 {
		line = r.line
	}
	if r.inArray && r.elements > 0 {
		return fmt.Sprintf("line %d, record %d", line, r.elements)
	}
	return fmt.Sprintf("line %d", line)
}
