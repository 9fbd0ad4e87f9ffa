package guard

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"testing"
)

// hiddenEffects finds the conditions that do more than declare what they test.
func hiddenEffects(t *testing.T, file, source string) (faults []string) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, file, source, parser.SkipObjectResolution)
	must(t, err)
	for node := range ast.Preorder(syntax) {
		var first ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			first = node.Init
		case *ast.SwitchStmt:
			first = node.Init
		}
		if assignment, ok := first.(*ast.AssignStmt); first != nil && (!ok || assignment.Tok != token.DEFINE) {
			faults = append(faults, fmt.Sprintf("%s: give this statement a line of its own", positions.Position(first.Pos())))
		}
	}
	return faults
}

func TestTheEngineAssignsNothingInACondition(t *testing.T) {
	for _, file := range sourceFiles(t) {
		if inEngine(path.Dir(file)) {
			report(t, hiddenEffects(t, file, read(t, repository, file)))
		}
	}
}

func TestHiddenEffectsAreFound(t *testing.T) {
	for statement, want := range map[string]string{
		"if err := f(); err != nil {}": "",
		"if err = f(); err != nil {}":  "x.go:1:",
		"if n++; n > 0 {}":             "x.go:1:",
		"switch f(); {}":               "x.go:1:",
	} {
		wantFault(t, hiddenEffects(t, "x.go", "package x; func _() {"+statement+"}"), want)
	}
}
