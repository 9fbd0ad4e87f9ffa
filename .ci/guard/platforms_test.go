package guard

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from the source takes a small part of the time that compiling would.
func TestOtherPlatformsHaveNoTypeErrors(t *testing.T) {
	t.Parallel()
	for platform, patterns := range map[string][]string{
		"darwin/arm64": {"./..."}, "freebsd/amd64": {"./..."}, "windows/arm64": {"./..."}, "linux/386": {"./..."},
		"linux/arm64": {"."}, "js/wasm": portablePackages, "wasip1/wasm": portablePackages,
	} {
		t.Run(platform, func(t *testing.T) { report(t, typeErrors(t, root, platform, patterns...)) })
	}
}

var portablePackages = []string{".", "./collections", "./records", "./tuple"}

func TestTypeErrorOnOnePlatformIsFound(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module "+library), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "a.go"), []byte("package a\nfunc f() int { return 1 << 40 }"), 0o600))
	wantFault(t, typeErrors(t, dir, "linux/arm64", "."), "")
	wantFault(t, typeErrors(t, dir, "linux/386", "."), "overflows")
}

// typeErrors returns the errors in some packages of the library's module, in their tests,
// and in what those import of that module.
func typeErrors(t *testing.T, dir, platform string, patterns ...string) (faults []string) {
	dir, err := filepath.Abs(dir)
	must(t, err)
	system, processor, _ := strings.Cut(platform, "/")
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesSizes,
		Dir:  dir, Tests: true,
		Env: append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"),
		ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(name, dir+string(filepath.Separator)) {
				dropBodies(file)
			}
			return file, err
		},
	}, patterns...)
	must(t, err)
	if len(loaded) == 0 {
		t.Fatalf("no package matches %v", patterns)
	}
	for p := range packages.Postorder(loaded) {
		ours := strings.HasPrefix(p.PkgPath, library) && !strings.HasSuffix(p.PkgPath, ".test")
		for _, fault := range p.Errors {
			if ours || fault.Kind == packages.ListError {
				faults = append(faults, fault.Error())
			}
		}
	}
	return faults
}

// dropBodies leaves what importers of a file need. The errors that it causes are not reported.
func dropBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			function.Body = nil
		}
	}
}
