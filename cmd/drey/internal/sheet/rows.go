package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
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
	// usual is the ending of the header, and width is how many cells that has.
	usual ending
	width int
}

func newRowReader(text io.Reader, options Options) *rowReader {
	endings := new(newlines)
	from := bufio.NewReaderSize(transform.NewReader(text, endings), startBytes)
	return &rowReader{options: options, lines: lineFeeder{from: from, newlines: endings}, line: 1}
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
	for range r.lines.ended {
		r.lines.newlines.takeOldest()
	}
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
		r.lines.row, r.lines.endings = r.lines.row[:0], r.lines.endings[:0]
		cells, err := r.csv.Read()
		row := r.lines.row
		r.line = r.lines.ended + 1 - int64(bytes.Count(row, []byte("\n")))
		switch {
		case err != nil:
			return nil, err
		case !utf8.Valid(row) || isHeader && bytes.IndexByte(row, 0) >= 0: // as UTF-32 has
			return nil, errors.New(`the text is neither UTF-8 nor UTF-16; save the file as UTF-8, which Excel calls "CSV UTF-8"`)
		case allBlank(cells):
			continue
		}
		if isHeader && len(r.lines.endings) > 0 {
			r.usual, r.width = r.lines.endings[len(r.lines.endings)-1], len(cells)
		}
		if err := r.checkQuotes(row, cells); err != nil {
			return nil, err
		}
		r.restoreBreaks(cells)
		return cells, r.checkNotMerged(row)
	}
}

// restoreBreaks gives the line breaks in cells their own bytes again, unless those are the
// file's usual ending. That one may be the work of whatever saved or copied the file, but
// any other is data.
func (r *rowReader) restoreBreaks(cells []string) {
	endings := r.lines.endings
	if !slices.ContainsFunc(endings, func(e ending) bool { return e != lf && e != r.usual }) {
		return
	}
	for i, cell := range cells {
		var restored strings.Builder
		for line := range strings.Lines(cell) {
			text, isBroken := strings.CutSuffix(line, "\n")
			if isBroken {
				if endings[0] != r.usual {
					line = text + endings[0].String()
				}
				endings = endings[1:]
			}
			restored.WriteString(line)
		}
		cells[i] = restored.String()
	}
}

var errMerged = errors.New("a quote here ends on a later line, but each of these lines is also a whole row; " +
	"if they are one row, say so with --delimiter tab, and if the quotes are plain text, save the file as CSV")

// checkNotMerged refuses a row of TSV whose lines would each be a row if quotes meant
// nothing. Many programs write TSV so, and two stray quotes would make one cell of all the
// rows between them.
func (r *rowReader) checkNotMerged(row []byte) error {
	if r.dialect.delimiter != '\t' || r.options.Delimiter != 0 {
		return nil
	}
	whole := 0
	for line := range bytes.Lines(row) {
		switch {
		case bytes.Count(line, []byte("\t")) == r.width-1:
			whole++
		case len(line) > 1:
			return nil
		}
	}
	if whole > 1 {
		return errMerged
	}
	return nil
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
