package sheet

import (
	"bufio"
	"bytes"
	"errors"

	"golang.org/x/text/transform"
)

const maxRowBytes = 8 << 20

var errRowSize = errors.New("the row is over the limit of 8 MiB, perhaps because a quote is not closed; JSON Lines takes values of any size")

// lineFeeder gives at most one line for each Read. So a csv.Reader never gets ahead of the
// row that it is reading, whose text and size are then known.
type lineFeeder struct {
	from  *bufio.Reader
	row   []byte // what has been given since this was emptied, less the empty lines before it
	ended int64  // lines
}

func (f *lineFeeder) Read(into []byte) (int, error) {
	if _, err := f.from.Peek(1); err != nil {
		return 0, err
	}
	text, _ := f.from.Peek(min(f.from.Buffered(), len(into)))
	size := len(f.row) + len(text)
	end := bytes.IndexByte(text, '\n')
	if end >= 0 {
		text, size = text[:end+1], len(f.row)+end
	}
	if size > maxRowBytes {
		return 0, errRowSize
	}
	if end >= 0 {
		f.ended++
	}
	if size > 0 {
		f.row = append(f.row, text...)
	}
	return f.from.Read(into[:len(text)])
}

// newlines turns each line ending into \n. Of the others, encoding/csv knows \r\n, but not
// the \r of Excel on a Mac, nor the \r\r\n that programs write on Windows by mistake.
type newlines struct{ transform.NopResetter }

func (newlines) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const longest = "\r\r\n"
	for ; read < len(src); written, read = written+1, read+1 {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		dst[written] = src[read]
		if src[read] != '\r' {
			continue
		}
		dst[written] = '\n'
		switch rest := src[read:]; {
		case bytes.HasPrefix(rest, []byte("\r\n")):
			read++
		case bytes.HasPrefix(rest, []byte(longest)):
			read += 2
		case !atEOF && bytes.HasPrefix([]byte(longest), rest):
			return written, read, transform.ErrShortSrc
		}
	}
	return written, read, nil
}
