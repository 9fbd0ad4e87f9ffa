package guard

import (
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// A recorder writes a package's API as Go declarations without bodies. Unlike
// the compiler's export data, those can be reviewed, and every later Go reads
// them. A record that misses something fails its own comparison with the package.
type recorder struct {
	pkg     *types.Package
	imports map[string]bool
	// shown has the exported names, and the unexported types that those mention.
	shown map[string]bool
	// seals has the unexported methods that the shown interfaces ask for.
	seals map[string]bool
}

// record returns the record of a package, and the paths that this imports.
func record(pkg *types.Package) (text string, imports []string, err error) {
	r := recorder{pkg, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if pkg.Scope().Lookup(name).Exported() {
			r.shown[name] = true
		}
	}
	// A declaration can mention more types, so repeat until none is new.
	var body string
	for known := -1; known < len(r.shown)+len(r.seals); {
		known, body = len(r.shown)+len(r.seals), ""
		for _, name := range slices.Sorted(maps.Keys(r.shown)) {
			body += r.declaration(pkg.Scope().Lookup(name))
		}
	}
	text = fmt.Sprintf("// The API of %s. See CONTRIBUTING.md.\n\npackage %s\n\n", pkg.Path(), pkg.Name())
	imports = slices.Sorted(maps.Keys(r.imports))
	for _, path := range imports {
		text += fmt.Sprintf("import %q\n", path)
	}
	formatted, err := format.Source([]byte(text + "\n" + body))
	return string(formatted), imports, err
}

func (r recorder) declaration(object types.Object) string {
	name, typ := object.Name(), object.Type()
	switch object := object.(type) {
	case *types.Const:
		value := object.Val().ExactString()
		if object.Val().Kind() == constant.Float {
			value = fmt.Sprintf("%v.0 / %v", constant.Num(object.Val()), constant.Denom(object.Val()))
		}
		if basic, ok := typ.(*types.Basic); !ok || basic.Info()&types.IsUntyped == 0 {
			name += " " + r.spell(typ)
		}
		return fmt.Sprintf("const %s = %s\n", name, value)
	case *types.Func:
		if parameters := r.typeParameters(object.Signature().TypeParams()); parameters != "" {
			return fmt.Sprintf("func %s%s%s {}\n", name, parameters, r.signature(object)) // a generic one must have a body
		}
		return fmt.Sprintf("func %s%s\n", name, r.signature(object))
	case *types.TypeName:
		if object.IsAlias() {
			return fmt.Sprintf("type %s = %s\n", name, r.spell(types.Unalias(typ)))
		}
		name += r.typeParameters(typ.(*types.Named).TypeParams())
		return fmt.Sprintf("\ntype %s %s\n\n%s\n", name, r.definition(typ.Underlying()), r.methods(object))
	default:
		return fmt.Sprintf("var %s %s\n", name, r.spell(typ))
	}
}

// typeParameters declares those of a function or a type, if it has any.
func (r recorder) typeParameters(list *types.TypeParamList) string {
	var declared []string
	for parameter := range list.TypeParams() {
		declared = append(declared, parameter.Obj().Name()+" "+r.spell(parameter.Constraint()))
	}
	return bracketed(declared)
}

// receiverParameters names the type parameters of a method's receiver, if it has any.
func receiverParameters(name *types.TypeName) string {
	var names []string
	for parameter := range name.Type().(*types.Named).TypeParams().TypeParams() {
		names = append(names, parameter.Obj().Name())
	}
	return bracketed(names)
}

func bracketed(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func (r recorder) definition(typ types.Type) string {
	var lines []string
	switch typ := typ.(type) {
	case *types.Struct:
		hidden := false
		for field := range typ.Fields() {
			switch {
			case !field.Exported():
				hidden = true
			case field.Embedded():
				lines = append(lines, r.spell(field.Type()))
			default:
				lines = append(lines, field.Name()+" "+r.spell(field.Type()))
			}
		}
		if hidden && types.Comparable(typ) {
			lines = append(lines, "_ int // unexported fields")
		} else if hidden {
			lines = append(lines, "_ []int // unexported fields; not comparable")
		}
		return "struct {\n" + strings.Join(lines, "\n") + "\n}"
	case *types.Interface:
		for embedded := range typ.EmbeddedTypes() {
			lines = append(lines, r.spell(embedded))
		}
		for method := range typ.ExplicitMethods() {
			if !method.Exported() {
				r.seals[method.Name()] = true
			}
			lines = append(lines, method.Name()+r.signature(method))
		}
		return "interface {\n" + strings.Join(lines, "\n") + "\n}"
	default:
		return r.spell(typ)
	}
}

// methods declares a type's own methods, and those that its unexported fields
// lend it. An exported embedded field brings its own along.
func (r recorder) methods(name *types.TypeName) (text string) {
	onValue := types.NewMethodSet(name.Type())
	for selection := range types.NewMethodSet(types.NewPointer(name.Type())).Methods() {
		method, route := selection.Obj().(*types.Func), selection.Index()
		if !method.Exported() && !r.seals[method.Name()] {
			continue
		}
		if len(route) > 1 && name.Type().Underlying().(*types.Struct).Field(route[0]).Exported() {
			continue
		}
		receiver := name.Name() + receiverParameters(name)
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + receiver
		}
		text += fmt.Sprintf("func (%s) %s%s\n", receiver, method.Name(), r.signature(method))
	}
	return text
}

// signature leaves out the names of parameters, which are free to change.
func (r recorder) signature(function *types.Func) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for variable := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", variable.Type()))
		}
		return types.NewTuple(variables...)
	}
	s := function.Signature()
	s = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	return strings.TrimPrefix(r.spell(s), "func")
}

func (r recorder) spell(typ types.Type) string {
	r.show(typ)
	return types.TypeString(typ, func(other *types.Package) string {
		if other == r.pkg {
			return ""
		}
		r.imports[other.Path()] = true
		return other.Name()
	})
}

// show adds the package's own types that typ mentions to the record.
func (r recorder) show(typ types.Type) {
	switch typ := typ.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if typ.Obj().Pkg() == r.pkg {
			r.shown[typ.Obj().Name()] = true
		}
		for argument := range typ.TypeArgs().Types() {
			r.show(argument)
		}
	case *types.Union:
		for term := range typ.Terms() {
			r.show(term.Type())
		}
	case *types.Map:
		r.show(typ.Key())
		r.show(typ.Elem())
	case interface{ Elem() types.Type }:
		r.show(typ.Elem())
	case *types.Signature:
		r.show(typ.Params())
		r.show(typ.Results())
	case *types.Tuple:
		for variable := range typ.Variables() {
			r.show(variable.Type())
		}
	}
}
