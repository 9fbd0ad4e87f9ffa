package difftest

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestExportsAreBbolts(t *testing.T) {
	for _, sub := range []string{"", "/errors"} {
		want := exports(t, ".", "go.etcd.io/bbolt"+sub)
		// This embedded field has an internal type. Its methods are all there.
		want = slices.DeleteFunc(want, func(line string) bool { return strings.HasPrefix(line, "field Bucket.InBucket ") })
		if len(want) < 20 {
			t.Fatalf("bbolt%s has only %q", sub, want)
		}
		if sub == "" { // These stand in for calls of package os.
			want = append(want, "func Remove func(string variadic=false) (error)", "func Rename func(string, string variadic=false) (error)")
		}
		for name, got := range map[string][]string{
			"bolt":   exports(t, ".", "github.com/dreydb/drey/bolt"+sub),
			"dropin": exports(t, "../dropin", "go.etcd.io/bbolt"+sub),
		} {
			for _, line := range want {
				if !slices.Contains(got, line) {
					t.Errorf("%s%s lacks %s", name, sub, line)
				}
			}
			for _, line := range got {
				if !slices.Contains(want, line) {
					t.Errorf("%s%s adds %s", name, sub, line)
				}
			}
		}
	}
}

func TestDropinHasPackageVersion(t *testing.T) {
	const path = "go.etcd.io/bbolt/version"
	if got, want := exports(t, "../dropin", path), exports(t, ".", path); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("it has %q, and bbolt %q", got, want)
	}
}

// exports describes each exported name, field and method of a package, as the
// module in dir resolves its path.
func exports(t *testing.T, dir, path string) (lines []string) {
	t.Helper()
	list := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
	list.Dir, list.Stderr = dir, os.Stderr
	file, err := list.Output()
	must(t, err)
	open := func(string) (io.ReadCloser, error) { return os.Open(strings.TrimSpace(string(file))) }
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
	must(t, err)

	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name); object := object.(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprint("const ", name, " ", spell(object.Type()), " = ", object.Val()))
		case *types.TypeName:
			lines = append(lines, members(name, object.Type())...)
		case *types.Func:
			lines = append(lines, "func "+name+" "+spell(object.Type()))
		default:
			lines = append(lines, "var "+name+" "+spell(object.Type()))
		}
	}
	return slices.DeleteFunc(lines, func(line string) bool { return !token.IsExported(strings.Fields(line)[1]) })
}

func members(name string, t types.Type) (lines []string) {
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, "type "+name+" struct")
		for i := range shape.NumFields() {
			if f := shape.Field(i); f.Exported() {
				lines = append(lines, fmt.Sprint("field ", name, ".", f.Name(), " ", spell(f.Type()), " ", shape.Tag(i)))
			}
		}
	case *types.Interface:
		lines = append(lines, "type "+name+" interface")
	default:
		lines = append(lines, "type "+name+" "+spell(shape))
	}
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for m := range types.NewMethodSet(t).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, "method "+name+"."+m.Obj().Name()+" "+spell(m.Type()))
		}
	}
	return lines
}

var ownPackage = regexp.MustCompile(`(go\.etcd\.io/bbolt|github\.com/dreydb/drey/bolt)\.`)

// spell writes a type without what a caller cannot see: the names of
// parameters and of internal types, and unexported fields.
func spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + spell(t.Elem())
	case *types.Slice:
		return "[]" + spell(t.Elem())
	case *types.Signature:
		return fmt.Sprintf("func(%s variadic=%t) (%s)", spellAll(t.Params()), t.Variadic(), spellAll(t.Results()))
	case *types.Struct:
		return strings.Join(members("", t), "; ")
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	case *types.Named:
		if pkg := t.Obj().Pkg(); pkg != nil && strings.Contains(pkg.Path(), "/internal/") {
			return spell(t.Underlying())
		}
	}
	return ownPackage.ReplaceAllString(types.Unalias(t).String(), "")
}

func spellAll(list *types.Tuple) string {
	var all []string
	for v := range list.Variables() {
		all = append(all, spell(v.Type()))
	}
	return strings.Join(all, ", ")
}
