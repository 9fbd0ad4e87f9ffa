package main

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/dreydb/drey/cmd/drey/internal/sheet"
)

// fieldFlag is the name of a field. An empty one, as from an unset variable, is refused
// and not taken for a flag that was left out.
type fieldFlag string

func (*fieldFlag) Type() string     { return "name" }
func (f *fieldFlag) String() string { return string(*f) }

func (f *fieldFlag) Set(name string) error {
	if strings.TrimSpace(name) == "" {
		return errors.New("want the name of a field or a column")
	}
	*f = fieldFlag(name)
	return nil
}

// delimiterFlag is what separates the cells of CSV, or 0.
type delimiterFlag rune

func (*delimiterFlag) Type() string { return "character" }

func (d *delimiterFlag) String() string {
	if *d == 0 {
		return ""
	}
	return string(rune(*d))
}

func (d *delimiterFlag) Set(text string) error {
	if text == "tab" || text == `\t` {
		text = "\t"
	}
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || !sheet.IsDelimiter(r) {
		return errors.New("want tab, or one character that is not a quote, such as ';'")
	}
	*d = delimiterFlag(r)
	return nil
}
