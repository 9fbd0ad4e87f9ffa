package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\uFEFF"
	// startBytes is how much of a file is searched for its dialect.
	startBytes = 64 << 10
)

// rowReader gives the rows that are not blank. After a call, line is where that row begins.
type rowReader struct {
	options Options
	lines   lineFeeder
	dialect dialect
	csv     *csv.Reader // nil before the first row
	line    int64
}

func newRowReader(text io.Reader, options Options) *rowReader {
	from := bufio.NewReaderSize(transform.NewReader(text, newlines{}), startBytes)
	return &rowReader{options: options, lines: lineFeeder{from: from}, line: 1}
}

// begin reads what comes before the header.
func (r *rowReader) begin() (err error) {
	peeked, _ := r.lines.from.Peek(startBytes) // A transform.Reader gives its error again.
	start := strings.TrimLeft(string(peeked), byteOrderMark)
	delimiter, declaration := cutSepLine(start)
	start = start[len(declaration):]
	_, _ = r.lines.from.Discard(len(peeked) - len(start))
	r.lines.ended = int64(strings.Count(declaration, "\n"))
	r.line += r.lines.ended
	if r.options.Delimiter != 0 {
		delimiter = r.options.Delimiter
	}
	r.dialect, err = findDialect(start, delimiter, r.options.KeyField)
	r.csv = r.dialect.newReader(&r.lines)
	return err
}

// next returns cells that last until the next call, or io.EOF.
func (r *rowReader) next() ([]string, error) {
	isHeader := r.csv == nil
	if isHeader {
		if err := r.begin(); err != nil {
			return nil, err
		}
	}
	for {
		r.lines.row = r.lines.row[:0]
		cells, err := r.csv.Read()
		row := r.lines.row
		r.line = r.lines.ended + 1 - int64(bytes.Count(row, []byte("\n")))
		switch {
		case err != nil:
			return nil, err
		case !utf8.Valid(row) || isHeader && bytes.IndexByte(row, 0) >= 0: // as UTF-32 has
			return nil, errors.New(`the text is neither UTF-8 nor UTF-16; save the file as UTF-8, which Excel calls "CSV UTF-8"`)
		case !allBlank(cells):
			return cells, r.checkQuotes(row, cells)
		}
	}
}

// checkQuotes holds each cell that begins with a quote to the strict rule. A quote that is
// left open would otherwise take the rows after it into its cell.
func (r *rowReader) checkQuotes(row []byte, cells []string) error {
	if bytes.IndexByte(row, '"') < 0 {
		return nil
	}
	rest := string(row)
	for i, written := range cells {
		if r.dialect.padded {
			rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		}
		if strings.HasPrefix(rest, `"`) {
			written = `"` + strings.ReplaceAll(written, `"`, `""`) + `"`
		}
		if !strings.HasPrefix(rest, written) {
			return fmt.Errorf(`cell %d begins with a quote, so it must end with one, and have "" for each quote inside`, i+1)
		}
		rest = strings.TrimPrefix(rest[len(written):], string(r.dialect.delimiter))
	}
	return nil
}
