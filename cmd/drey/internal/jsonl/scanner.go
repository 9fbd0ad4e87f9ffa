package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const bufferBytes = 64 << 10

// scanner reads JSON's tokens through a buffer of fixed size. No token crosses
// the end of a line, except an object or an array while spanning is set.
type scanner struct {
	from   io.Reader
	buffer []byte
	unread []byte // the part of buffer that is still to be scanned
	err    error  // why from has no more, which matters only once unread runs out
	line   int64
	// spanning makes the end of a line a blank like any other.
	spanning bool
}

func newScanner(from io.Reader) scanner {
	return scanner{from: from, buffer: make([]byte, bufferBytes), line: 1}
}

// has reports whether n more bytes can be had, and puts them in unread.
func (s *scanner) has(n int) bool {
	for len(s.unread) < n && s.err == nil {
		kept := copy(s.buffer, s.unread)
		var read int
		read, s.err = s.from.Read(s.buffer[kept:])
		s.unread = s.buffer[:kept+read]
	}
	return len(s.unread) >= n
}

// take consumes text if it comes next. It waits for no byte beyond a mismatch.
func (s *scanner) take(text string) bool {
	for i := range len(text) {
		if !s.has(i+1) || s.unread[i] != text[i] {
			return false
		}
	}
	s.unread = s.unread[len(text):]
	return true
}

// peek skips blanks and returns the next byte. The end of the input is a newline.
func (s *scanner) peek() byte {
	for s.has(1) {
		if c := s.unread[0]; c == ' ' || c == '\t' {
			s.unread = s.unread[1:]
		} else if !s.spanning || !s.takeLineEnd() {
			return c
		}
	}
	return '\n'
}

// punctuation consumes mark if it comes after the blanks.
func (s *scanner) punctuation(mark byte) bool {
	if s.peek() != mark {
		return false
	}
	s.unread = s.unread[1:]
	return true
}

func endsLine(c byte) bool { return c == '\n' || c == '\r' }

func (s *scanner) takeLineEnd() bool {
	taken := s.take("\n") || s.take("\r\n") || s.take("\r\r\n") || s.take("\r")
	if taken {
		s.line++
	}
	return taken
}

// skipBlankLines moves to the next thing that is on a line, if there is any.
func (s *scanner) skipBlankLines() bool {
	for {
		s.peek()
		if !s.takeLineEnd() && !s.take("\uFEFF") { // files that were joined have a mark each
			return s.has(1)
		}
	}
}

// failure returns why reading stopped, unless the input simply ended.
func (s *scanner) failure() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// A syntaxError lies on the line that the scanner has reached.
type syntaxError struct{ error }

var (
	errLineEnds   = errors.New("the line ends before its object does: it is cut short, or the object spans lines, which 'jq -c .' mends")
	errFileEnds   = errors.New("the file ends before its JSON does: it is cut short, or a bracket is missing")
	errStringEnds = syntaxError{errors.New(`the line ends inside a string: a quote is missing, or a line break is not written as \n`)}
)

// unexpected is the error for the next byte, where something else is wanted.
func (s *scanner) unexpected(wanted string) error {
	if !s.has(1) || endsLine(s.unread[0]) {
		return s.cutShort()
	}
	shown := s.unread[:min(len(s.unread), 20)]
	if end := bytes.IndexAny(shown, "\r\n"); end >= 0 {
		shown = shown[:end]
	}
	return syntaxError{fmt.Errorf("want %s, but found %#q", wanted, shown)}
}

// copyWhile moves bytes to c until one is not plain, or the input ends.
func (s *scanner) copyWhile(c *collector, plain func(byte) bool) error {
	for s.has(1) {
		n := 0
		for n < len(s.unread) && plain(s.unread[n]) {
			n++
		}
		err := c.add(s.unread[:n])
		if s.unread = s.unread[n:]; err != nil || len(s.unread) > 0 {
			return err
		}
	}
	return s.failure()
}

func plainInString(c byte) bool { return c >= ' ' && c != '"' && c != '\\' }

// copyString gives c what a string stands for. Its first quote has been taken.
func (s *scanner) copyString(c *collector) error {
	for {
		if err := s.copyWhile(c, plainInString); err != nil || s.take(`"`) {
			return err
		}
		if !s.take(`\`) {
			return s.unexpected(`an escape such as \t in place of a control character`)
		}
		r, err := s.escaped()
		if err != nil {
			return err
		}
		var encoded [utf8.UTFMax]byte
		if err := c.add(utf8.AppendRune(encoded[:0], r)); err != nil {
			return err
		}
	}
}

// escaped reads what follows a backslash.
func (s *scanner) escaped() (rune, error) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if s.has(1) {
		if i := strings.IndexByte(letters, s.unread[0]); i >= 0 {
			s.unread = s.unread[1:]
			return rune(meanings[i]), nil
		}
	}
	if !s.take("u") {
		return 0, s.unexpected(`an escape after the backslash (write a backslash itself as \\)`)
	}
	first, err := s.codeUnit()
	if err != nil || !utf16.IsSurrogate(first) {
		return first, err
	}
	if s.take(`\u`) {
		second, err := s.codeUnit()
		if r := utf16.DecodeRune(first, second); err != nil || r != utf8.RuneError {
			return r, err
		}
	} else if !s.has(2) && string(s.unread) != `"` {
		return 0, s.cutShort()
	}
	return 0, fmt.Errorf(`\u%04x is half of a character; give bytes that are not text in base64`, first)
}

func (s *scanner) codeUnit() (rune, error) {
	if !s.has(4) {
		return 0, s.cutShort()
	}
	unit, err := strconv.ParseUint(string(s.unread[:4]), 16, 16)
	if err != nil {
		return 0, s.unexpected(`four hex digits after \u (write a backslash itself as \\)`)
	}
	s.unread = s.unread[4:]
	return rune(unit), nil
}

// cutShort is the error for the end of a line or of the input, where more is wanted.
func (s *scanner) cutShort() error {
	atLineEnd := s.has(1) && endsLine(s.unread[0])
	switch {
	case !atLineEnd && s.failure() != nil:
		return s.failure()
	case !s.spanning:
		return errLineEnds
	case atLineEnd:
		return errStringEnds
	}
	return errFileEnds
}

// copyWord copies what may be a number, true, false or null.
func (s *scanner) copyWord(c *collector) error { return s.copyWhile(c, plainInWord) }

func plainInWord(c byte) bool { return c > ' ' && c != ',' && c != '}' && c != ']' }

// copyNested copies an object or an array as it is written, but for \n in place of each
// line ending and the blanks after it. It only finds the end, and leaves the grammar to
// the caller.
func (s *scanner) copyNested(c *collector) error {
	var n nesting
	started := false
	inside := func(b byte) bool {
		if started && n.depth == 0 || endsLine(b) {
			return false
		}
		started = true
		n.pass(b)
		return true
	}
	for {
		if err := s.copyWhile(c, inside); err != nil || n.depth == 0 {
			return err
		}
		if !s.spanning || n.inString || !s.takeLineEnd() {
			return s.cutShort()
		}
		s.peek()
		if err := c.add([]byte("\n")); err != nil {
			return err
		}
	}
}

// nesting follows JSON's brackets and strings.
type nesting struct {
	depth              int
	inString, inEscape bool
}

func (n *nesting) pass(b byte) {
	switch {
	case n.inEscape:
		n.inEscape = false
	case b == '"':
		n.inString = !n.inString
	case n.inString:
		n.inEscape = b == '\\'
	case b == '{' || b == '[':
		n.depth++
	case b == '}' || b == ']':
		n.depth--
	}
}
