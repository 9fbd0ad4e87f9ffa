package gotree

import (
	"bytes"
	"go/ast"
)

// line is a line of source that is not blank.
type line struct {
	Number  int    `json:"line"`
	Offset  int    `json:"offset"` // It counts bytes from the start of the file.
	Code    string `json:"code,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// lines parts each line into its code, with the indentation, and the comment
// that ends it. A comment that code follows counts as code.
func (f *file) lines() (lines []line) {
	var comments []*ast.Comment
	for _, group := range f.syntax.Comments {
		comments = append(comments, group.List...)
	}
	const space = " \t\r\n"
	number, next := 0, 0
	for text := range bytes.Lines(f.text) {
		start, end := next, next+len(bytes.TrimRight(text, space))
		number, next = number+1, next+len(text)
		if start == end {
			continue
		}
		for len(comments) > 0 && f.positions.Offset(comments[0].End()) < end {
			comments = comments[1:]
		}
		cut := end
		if len(comments) > 0 {
			cut = min(end, max(start, f.positions.Offset(comments[0].Pos())))
		}
		lines = append(lines, line{number, start, string(bytes.TrimRight(f.text[start:cut], space)), string(f.text[cut:end])})
	}
	return lines
}
