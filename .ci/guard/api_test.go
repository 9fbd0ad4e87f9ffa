package guard

import (
	"flag"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

var update = flag.Bool("update", false, "record compatible changes to the API in api/")

const updateCommand = "go test -C .ci/guard -run API -update"

// publicModules gives the path of each module that users get, by its folder.
var publicModules = map[string]string{
	".":           library,
	"bolt/dropin": "go.etcd.io/bbolt",
	"migrate":     library + "/migrate",
	"server":      library + "/server",
}

func goList(t *testing.T, module string, args ...string) []string {
	command := goCommand(t, module, append([]string{"list"}, args...)...)
	var messages strings.Builder
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &messages)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// compiled returns an importer of some packages and all that they import. It
// reads the build cache, so nothing is compiled twice.
func compiled(t *testing.T, module string, paths ...string) types.Importer {
	files := map[string]string{}
	for _, line := range goList(t, module, append([]string{"-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...) {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[path])
	})
}

func typeCheck(path, source string, imports types.Importer) (*types.Package, error) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, "record", source, 0)
	if err != nil {
		return nil, err
	}
	// Ignoring bodies also allows functions without one, and unused imports.
	config := types.Config{Importer: imports, IgnoreFuncBodies: true}
	return config.Check(path, positions, []*ast.File{syntax}, nil)
}

// apidiff does not compare the type arguments of another package's type, as in
// iter.Seq[[]byte], so the lines that have any must stay as they are.
var typeArguments = regexp.MustCompile(`(?m)^.*\w\.\w+\[.*$`)

// compare returns how a package differs from a record of it.
func compare(t *testing.T, recorded string, pkg *types.Package, imports types.Importer) (breaks, additions []string) {
	old, err := typeCheck(pkg.Path(), recorded, imports)
	if err != nil {
		return []string{"the record does not compile: " + err.Error()}, nil
	}
	for _, change := range apidiff.Changes(old, pkg).Changes {
		if change.Compatible {
			additions = append(additions, change.Message)
		} else {
			breaks = append(breaks, change.Message)
		}
	}
	current, _, err := record(pkg)
	must(t, err)
	unaligned := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, line := range typeArguments.FindAllString(recorded, -1) {
		if !strings.Contains(unaligned(current), unaligned(line)) {
			breaks = append(breaks, line+": changed or removed")
		}
	}
	return breaks, additions
}

// checkRecord holds a package to its record, and returns what that imports.
func checkRecord(t *testing.T, file string, pkg *types.Package, imports types.Importer) []string {
	current, mentioned, err := record(pkg)
	must(t, err)
	if breaks, additions := compare(t, current, pkg, imports); len(breaks)+len(additions) > 0 {
		t.Fatalf("record_test.go cannot yet express all of %s: %q", pkg.Path(), append(breaks, additions...))
	}
	recorded := "package " + pkg.Name()
	if _, err := fs.Stat(repository, file); err == nil {
		recorded = strings.ReplaceAll(read(t, repository, file), "\r\n", "\n")
	}
	switch breaks, additions := compare(t, recorded, pkg, imports); {
	case len(breaks) > 0:
		t.Errorf("%s would break programs written against %s:\n%s", pkg.Path(), file, strings.Join(breaks, "\n"))
	case recorded == current:
	case *update:
		must(t, os.MkdirAll(path.Join(root, path.Dir(file)), 0o755))
		must(t, os.WriteFile(path.Join(root, file), []byte(current), 0o644))
	default:
		t.Errorf("%s is out of date. If this is to work for ever, run %q:\n%s", file, updateCommand, strings.Join(additions, "\n"))
	}
	return mentioned
}

func TestAPIIsAsRecorded(t *testing.T) {
	t.Parallel()
	checked := map[string]bool{}
	for module, modulePath := range publicModules {
		queue := slices.DeleteFunc(goList(t, module, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."), isInternal)
		if len(queue) == 0 {
			continue
		}
		imports := compiled(t, module, queue...)
		for ; len(queue) > 0; queue = queue[1:] {
			pkg, err := imports.Import(queue[0])
			must(t, err)
			file := path.Join("api/drey", module, strings.TrimPrefix(pkg.Path(), modulePath)) + ".txt"
			if checked[file] || pkg.Scope().Len() == 0 {
				continue
			}
			checked[file] = true
			// An internal package whose types show in the API is part of it.
			for _, mentioned := range checkRecord(t, file, pkg, imports) {
				if isInternal(mentioned) && within(mentioned, modulePath) {
					queue = append(queue, mentioned)
				}
			}
		}
	}
	must(t, fs.WalkDir(repository, "api", func(file string, _ fs.DirEntry, err error) error {
		if path.Ext(file) == ".txt" && !checked[file] {
			t.Errorf("the package of %s is gone, which would break programs", file)
		}
		return err
	}))
}

func TestChangesToARecordedPackageAreFound(t *testing.T) {
	t.Parallel()
	const source = `package p
		import "iter"
		const Half = 0.5
		type base struct{ id int }
		func (base) Len() int
		type DB struct{ base; Size int64 }
		func (db *DB) Close() error
		func (db *DB) Keys(prefix string) iter.Seq[[]byte]
		type Logger interface{ Log() }`
	imports := compiled(t, ".", "iter")
	before, err := typeCheck("p", source, imports)
	must(t, err)
	recorded, _, err := record(before)
	must(t, err)

	for _, c := range []struct{ name, from, to, breaks, adds string }{
		{"renamed parameter", "prefix", "start", "", ""},
		{"unexported field", "id int", "id, more int", "", ""},
		{"added method", "type Logger", "func (DB) Sync(); type Logger", "", "Sync: added"},
		{"removed method", "func (db *DB) Close() error", "", "(*DB).Close: removed", ""},
		{"removed promoted method", "func (base) Len() int", "", "Len: removed", ""},
		{"field's type", "Size int64", "Size int", "Size: changed", ""},
		{"constant's value", "0.5", "0.75", "Half: value changed", ""},
		{"comparability", "id int", "id []int", "comparable", ""},
		{"wider interface", "Log()", "Log(); Flush()", "Flush: added", ""},
		{"iterator's element", "Seq[[]byte]", "Seq[string]", "Keys(string)", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			after, err := typeCheck("p", strings.Replace(source, c.from, c.to, 1), imports)
			must(t, err)
			breaks, additions := compare(t, recorded, after, imports)
			wantFault(t, breaks, c.breaks)
			wantFault(t, additions, c.adds)
		})
	}
}
