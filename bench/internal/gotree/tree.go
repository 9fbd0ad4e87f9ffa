// Package gotree makes real data sets from the source of the Go toolchain,
// which every user of the benchmark has. The same tree and seed always give the
// same rows.
package gotree

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dreydb/drey/bench/internal/data"
)

// Source returns the src folder of the toolchain that the go command uses here.
func Source() (fs.FS, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOROOT: %w", err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src")), nil
}

// file is one parsed source file.
type file struct {
	path      string
	text      []byte
	syntax    *ast.File
	positions *token.File
}

// eachFile visits the Go files of a tree until visit returns false. Their order
// is random, so that a small set is a sample of the whole tree. It leaves out
// files that do not parse, which some tests keep on purpose, and copies of a
// file, which would flatter compression.
func eachFile(tree fs.FS, seed uint64, visit func(*file) bool) error {
	var paths []string
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, ".go") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	order, seen := data.NewShuffle(seed, len(paths)), map[[sha256.Size]byte]bool{}
	for i := range paths {
		path := paths[order.At(i)]
		text, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		digest := sha256.Sum256(text)
		if seen[digest] {
			continue
		}
		seen[digest] = true
		set := token.NewFileSet()
		syntax, err := parser.ParseFile(set, path, text, parser.ParseComments|parser.SkipObjectResolution)
		if err == nil && !visit(&file{path, text, syntax, set.File(syntax.Package)}) {
			break
		}
	}
	return nil
}
