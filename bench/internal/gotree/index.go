package gotree

import (
	"encoding/binary"
	"go/ast"
	"io/fs"
	"math"

	"github.com/dreydb/drey/bench/internal/rowfile"
)

// Index returns at most that many entries of a cross-reference, one for each
// identifier and line that has it. A key is the identifier, a zero byte, the
// path, a zero byte and the line in four big-endian bytes. Its value is one
// byte, the column of the identifier on that line.
func Index(tree fs.FS, seed uint64, most int) ([]rowfile.Row, error) {
	var rows []rowfile.Row
	err := eachFile(tree, seed, func(f *file) bool {
		rows = append(rows, f.entries()...)
		return len(rows) < most
	})
	return rows[:min(most, len(rows))], err
}

func (f *file) entries() (rows []rowfile.Row) {
	type mention struct {
		name string
		line int
	}
	seen := map[mention]bool{}
	for node := range ast.Preorder(f.syntax) {
		ident, ok := node.(*ast.Ident)
		if !ok {
			continue
		}
		at := f.positions.PositionFor(ident.Pos(), false) // A line directive must not move it.
		if seen[mention{ident.Name, at.Line}] {
			continue
		}
		seen[mention{ident.Name, at.Line}] = true
		key := binary.BigEndian.AppendUint32([]byte(ident.Name+"\x00"+f.path+"\x00"), uint32(at.Line))
		rows = append(rows, rowfile.Row{Key: key, Value: []byte{byte(min(at.Column, math.MaxUint8))}})
	}
	return rows
}
