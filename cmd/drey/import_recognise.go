package main

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// recognise tells JSON from CSV by the first thing in text, and returns all of that text
// again. A file's name has no say, since a pipe has none. It reads no further than it
// must, since a person may be typing.
func recognise(text io.Reader) (whole io.Reader, isJSON bool, err error) {
	const blanks = " \t\r\n\uFEFF"
	start := make([]byte, 0, 64<<10)
	for err == nil && len(start) < cap(start) && len(bytes.TrimLeft(start, blanks)) < longestSignature {
		var n int
		n, err = text.Read(start[len(start):cap(start)])
		start = start[:len(start)+n]
	}
	whole = io.MultiReader(bytes.NewReader(start), text)
	if errors.Is(err, io.EOF) {
		whole = bytes.NewReader(start) // A terminal would wait for another end.
	} else if err != nil {
		return nil, false, err
	}
	first := string(bytes.TrimLeft(start, blanks))
	return whole, first == "" || first[0] == '{' || first[0] == '[', givenByMistake(first)
}

const longestSignature = 8

// givenByMistake names a file that begins as neither JSON nor CSV does.
func givenByMistake(start string) error {
	begins := func(signature string) bool { return strings.HasPrefix(start, signature) }
	switch {
	case begins("\x1f\x8b"), begins("\x28\xb5\x2f\xfd"):
		return errors.New("the file is compressed; unpack it into standard input, and import -")
	case begins("PK\x03\x04"), begins("\xd0\xcf\x11\xe0"):
		return errors.New(`this is a workbook or a zip archive; save the sheet as "CSV UTF-8", or unpack the archive`)
	case begins("\x89DREYDMP"):
		return errors.New("this is a dump, which 'drey restore' reads")
	case begins("```"):
		return errors.New("the text is inside a Markdown fence; delete the lines that begin with ```")
	case begins("//"), begins("/*"):
		return errors.New("the file begins with a comment, which neither JSON nor CSV allows; delete it")
	case begins("\x00"):
		return errors.New("this is neither UTF-8 nor UTF-16; save the file as UTF-8")
	}
	return nil
}
