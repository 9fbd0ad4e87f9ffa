package guard

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	libraryDependencies = []string{"golang.org/x/sys", "github.com/zeebo/xxh3", "github.com/klauspost/compress"}
	keptOutOfGoMod      = regexp.MustCompile(`(?im)^.*(bolt|badger|pebble|nutsdb|leveldb|grpc|protobuf|raft).*$`)

	// Each use of unsafe is needed by a system call, or has earned its place in
	// a benchmark. Generated code is exempt.
	unsafeFiles = []string{
		"internal/engine/slots.go",
		"internal/memtable/arena.go",
		"internal/prefetch/hint.go",
		"internal/prefetch/none.go",
		"internal/prefetch/prefetch.go",
		"internal/dictionary/apply.go",
		"internal/lend/lend.go",
		"internal/vfs/clock_windows.go",
		"internal/vfs/disk_darwin.go",
		"internal/vfs/disk_linux.go",
		"internal/vfs/disk_windows.go",
		"internal/vfs/explain_linux.go",
		"internal/vfs/pages_unix.go",
		"internal/vfs/pages_windows.go",
	}

	// The benchmark's adapter for LMDB is the only cgo. It may use unsafe too,
	// and must be behind cgoConstraint, so that every other build needs only Go.
	cgoFiles = []string{"bench/internal/store/lmdb.go", "bench/internal/store/lmdb_reads.go"}

	systemPackages  = []string{"os", "syscall", "io/ioutil", "golang.org/x/sys"}
	systemFilepaths = regexp.MustCompile(`\bfilepath\.(Abs|EvalSymlinks|Glob|Walk|WalkDir)\(`)

	// These have no row in the table, so nothing that has one may import them.
	testSupport = []string{"internal/crashtest", "internal/enginetest", "internal/parttest", "internal/recordtest", "internal/storetest", "internal/suite", "internal/texttest"}
)

const cgoConstraint = "//go:build lmdb\n"

// layers gives the row of each folder in the table of packages in
// docs/design.md, counted from the top.
type layers map[string]int

func readLayers(t *testing.T) layers {
	_, section, _ := strings.Cut(read(t, repository, "docs/design.md"), "## Packages")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := layers{"examples": 0}
	for row, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(section, -1) {
		parent := "" // "`internal/row`, `seal`" names two folders in internal
		for name := range strings.SplitSeq(cell, ",") {
			name = strings.Trim(name, "|`/ ")
			if strings.Contains(name, "/") {
				parent, name = path.Split(name)
			}
			rows[parent+name] = row
		}
	}
	return rows
}

func (l layers) of(dir string) (row int, listed bool) {
	for {
		row, listed = l[dir]
		if dir = path.Dir(dir); listed || dir == "." {
			return row, listed
		}
	}
}

func inEngine(dir string) bool {
	return dir == "." || within(dir, "internal") && !within(dir, "internal/cli") && dir != "internal/recordtest"
}

// reachesPastVFS reports whether a file would go round internal/vfs if it used
// the system. options.go only makes the store's path absolute, and reads the
// environment.
func reachesPastVFS(file string) bool {
	return inEngine(path.Dir(file)) && !within(file, "internal/vfs", "options.go")
}

// brokenRule returns the rule that forbids an import in a file, or "".
func (l layers) brokenRule(file, imported string) string {
	dir := path.Dir(file)
	switch {
	case (imported == "C" || imported == "unsafe") && slices.Contains(cgoFiles, file):
	case imported == "C":
		return "Drey has no cgo"
	case imported == "unsafe" && !slices.Contains(unsafeFiles, file):
		return "unsafe belongs only in the files that .ci/guard/imports_test.go lists"
	case dir == "internal/hostfs" && within(imported, systemPackages...), dir == "bolt" && imported == library+"/internal/hostfs": // It works outside the engine.
	case dir == "bolt" && imported == library+"/internal/direct": // It is what package drey lends it.
	case within(imported, systemPackages...) && reachesPastVFS(file):
		return "the engine reaches the system only through internal/vfs"
	case within(imported, library):
		target := path.Join(".", strings.TrimPrefix(imported, library))
		from, _ := l.of(dir)
		if to, listed := l.of(target); !listed || to < from {
			return "imports point down the table in docs/design.md"
		}
		if within(dir, "bolt", "collections", "records", "tuple", "examples") && within(target, "internal") {
			return "it is built on the public API alone"
		}
	case dir == "records" && imported == "github.com/goccy/go-json":
	case inEngine(dir) || within(dir, "bolt", "collections", "records", "tuple"):
		host, _, _ := strings.Cut(imported, "/")
		if strings.Contains(host, ".") && !within(imported, libraryDependencies...) {
			return "the library depends only on " + strings.Join(libraryDependencies, ", ")
		}
	}
	return ""
}

// faults judges a file by its text, so build tags hide nothing.
func (l layers) faults(t *testing.T, file, source string) (faults []string) {
	syntax, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly|parser.ParseComments)
	must(t, err)
	if _, listed := l.of(path.Dir(file)); !listed {
		return []string{file + ": add its package to the table in docs/design.md"}
	}
	for _, spec := range syntax.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		if imported == "unsafe" && ast.IsGenerated(syntax) {
			continue
		}
		if rule := l.brokenRule(file, imported); rule != "" {
			faults = append(faults, fmt.Sprintf("%s imports %s, but %s", file, imported, rule))
		}
	}
	if slices.Contains(cgoFiles, file) && !strings.HasPrefix(source, cgoConstraint) {
		faults = append(faults, fmt.Sprintf("%s may use cgo, so it must start with %q", file, cgoConstraint))
	}
	if call := systemFilepaths.FindString(source); call != "" && reachesPastVFS(file) {
		faults = append(faults, fmt.Sprintf("%s calls %s), which goes round internal/vfs", file, call))
	}
	return faults
}

// sourceFiles returns the Go files that are neither tests nor their support.
func sourceFiles(t *testing.T) (files []string) {
	must(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			if name != "." && entry.Name()[0] == '.' || entry.Name() == "testdata" || within(name, testSupport...) {
				return fs.SkipDir
			}
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, name)
		}
		return nil
	}))
	if len(files) == 0 {
		t.Error("found no source files")
	}
	return files
}

func TestImportsKeepTheRules(t *testing.T) {
	rows := readLayers(t)
	for _, name := range sourceFiles(t) {
		report(t, rows.faults(t, name, read(t, repository, name)))
	}
}

func TestRivalsGRPCAndRaftStayOutOfGoMod(t *testing.T) {
	for _, line := range keptOutOfGoMod.FindAllString(read(t, repository, "go.mod"), -1) {
		t.Errorf("go.mod has %q; move what needs it to a module of its own", line)
	}
	for _, module := range []string{"bench", "migrate", "server"} {
		if !keptOutOfGoMod.MatchString(read(t, repository, module+"/go.mod")) {
			t.Errorf("the check would pass %s/go.mod too", module)
		}
	}
}

func TestBrokenImportRulesAreFound(t *testing.T) {
	rows := readLayers(t)
	for _, c := range []struct{ file, imported, want string }{
		{"internal/engine/x.go", library + "/internal/table", ""},
		{"internal/table/x.go", library + "/internal/engine", "point down"},
		{"internal/vfs/faulty/x.go", library + "/internal/seal", "point down"},
		{"internal/engine/x.go", library, "point down"},
		{"x.go", library + "/collections", "point down"},
		{"x.go", library + "/internal/enginetest", "point down"},
		{"internal/novel/x.go", "fmt", "add its package"},
		{"collections/x.go", library + "/internal/row", "public API"},
		{"bolt/errors/x.go", library + "/internal/vfs", "public API"},
		{"examples/cache/x.go", library + "/internal/cli", "public API"},
		{"internal/vfs/x.go", "os", ""},
		{"internal/wal/x.go", "os", "through internal/vfs"},
		{"x.go", "golang.org/x/sys/unix", "through internal/vfs"},
		{"internal/table/x.go", "unsafe", "unsafe belongs"},
		{"internal/vfs/x.go", "C", "cgo"},
		{"bench/internal/store/x.go", "C", "cgo"},
		{"bench/internal/store/lmdb.go", "C", "must start with"},
		{"cmd/drey/x.go", "github.com/spf13/cobra", ""},
		{"internal/tree/x.go", "github.com/spf13/cobra", "depends only"},
		{"bolt/x.go", "go.etcd.io/bbolt", "depends only"},
	} {
		t.Run(c.file+" "+c.imported, func(t *testing.T) {
			wantFault(t, rows.faults(t, c.file, fmt.Sprintf("package x; import %q", c.imported)), c.want)
		})
	}
	wantFault(t, rows.faults(t, "internal/files/x.go", `package x; var _, _ = filepath.Glob("*")`), "goes round")
}
