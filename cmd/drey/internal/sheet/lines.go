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
	// newlines is what from reads through, and endings has those of the lines in row.
	newlines *newlines
	endings  []ending
}

func (f *lineFeeder) Read(into []byte) (int, error) {
	if len(f.row) == 0 {
		// Files that were joined have a mark each, which would be an unseen part of a cell.
		if start, _ := f.from.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
			_, _ = f.from.Discard(len(start))
		}
	}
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
		written := f.newlines.takeOldest()
		if size > 0 {
			f.endings = append(f.endings, written)
		}
	}
	if size > 0 {
		f.row = append(f.row, text...)
	}
	return f.from.Read(into[:len(text)])
}

// An ending is how the end of a line is written in the file.
type ending byte

const (
	lf ending = iota
	cr
	crlf
	crcrlf
)

func (e ending) String() string { return [...]string{"\n", "\r", "\r\n", "\r\r\n"}[e] }

// newlines turns each line ending into \n. Of the others, encoding/csv knows \r\n, but not
// the \r of Excel on a Mac, nor the \r\r\n that programs write on Windows by mistake.
type newlines struct {
	transform.NopResetter
	// replaced has an ending for each \n that has come out, until that is taken.
	replaced []ending
}

func (n *newlines) takeOldest() ending {
	oldest := n.replaced[0]
	n.replaced = n.replaced[1:]
	return oldest
}

func (n *newlines) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const longest = "\r\r\n"
	for ; read < len(src); written, read = written+1, read+1 {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		dst[written] = src[read]
		if src[read] != '\r' && src[read] != '\n' {
			continue
		}
		dst[written] = '\n'
		found := cr
		switch rest := src[read:]; {
		case rest[0] == '\n':
			found = lf
		case bytes.HasPrefix(rest, []byte("\r\n")):
			found, read = crlf, read+1
		case bytes.HasPrefix(rest, []byte(longest)):
			found, read = crcrlf, read+2
		case !atEOF && bytes.HasPrefix([]byte(longest), rest):
			return written, read, transform.ErrShortSrc
		}
		n.replaced = append(n.replaced, found)
	}
	return written, read, nil
}
