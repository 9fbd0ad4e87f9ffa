package gotree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"io/fs"

	"github.com/dreydb/drey/bench/internal/rowfile"
)

// The sizes of a document, in bytes.
const (
	minDocument = 100
	maxDocument = 2000
)

// Documents returns JSON documents that come to at most that many bytes with
// their keys. Each holds the lines of a top-level declaration, or a part of a
// long one, and no line is in two. A key is the path and the first line.
func Documents(tree fs.FS, seed uint64, mostBytes int64) ([]rowfile.Row, error) {
	var rows []rowfile.Row
	err := eachFile(tree, seed, func(f *file) bool {
		for _, row := range f.documents() {
			mostBytes -= int64(len(row.Key) + len(row.Value))
			if mostBytes < 0 {
				return false
			}
			rows = append(rows, row)
		}
		return true
	})
	return rows, err
}

// document is the JSON of a value.
type document struct {
	Path    string `json:"path"`
	Package string `json:"package"`
	Kind    string `json:"kind"`
	Name    string `json:"name,omitempty"`
	Lines   []line `json:"lines"`
}

// encode leaves <, > and & as they are, since escapes would only add bytes that compress well.
func encode[T document | line](value T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Strings and integers always encode.
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// documents gives each declaration its own lines and the comments before them.
// The last one also gets the comments that end the file.
func (f *file) documents() (rows []rowfile.Row) {
	lines := f.lines()
	take := func(kind, name string, end int) {
		count := 0
		for count < len(lines) && lines[count].Offset < end {
			count++
		}
		head := document{Path: f.path, Package: f.syntax.Name.Name, Kind: kind, Name: name, Lines: []line{}}
		rows = append(rows, head.split(lines[:count])...)
		lines = lines[count:]
	}
	take("package", "", f.positions.Offset(f.syntax.Name.End()))
	for i, declaration := range f.syntax.Decls {
		end := f.positions.Offset(declaration.End())
		if i == len(f.syntax.Decls)-1 {
			end = len(f.text)
		}
		kind, name := describe(declaration)
		take(kind, name, end)
	}
	return rows
}

// split deals lines out to copies of d, which has none, and fills each as far
// as maxDocument allows. It drops a document whose size is out of bounds.
func (d document) split(lines []line) (rows []rowfile.Row) {
	empty := len(encode(d))
	for len(lines) > 0 {
		count, size := 1, empty+len(encode(lines[0]))
		for ; count < len(lines); count++ {
			size += len(",") + len(encode(lines[count]))
			if size > maxDocument {
				break
			}
		}
		d.Lines, lines = lines[:count], lines[count:]
		if value := encode(d); len(value) >= minDocument && len(value) <= maxDocument {
			rows = append(rows, rowfile.Row{Key: fmt.Appendf(nil, "%s:%06d", d.Path, d.Lines[0].Number), Value: value})
		}
	}
	return rows
}

// describe returns the keyword of a declaration, and the first name that it declares.
func describe(declaration ast.Decl) (kind, name string) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		return "func", d.Name.Name
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				return d.Tok.String(), spec.Name.Name
			case *ast.ValueSpec:
				return d.Tok.String(), spec.Names[0].Name
			}
		}
		return d.Tok.String(), ""
	}
	return "", ""
}
