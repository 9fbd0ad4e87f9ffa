package guard

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A setting is what the code on a page takes for granted.
type setting struct {
	module    string // the folder of the module that compiles it
	variables string
}

var usualSetting = setting{".", "ctx context.Context; db *drey.DB; tx drey.Tx"}

var settings = map[string]setting{
	"docs/migrating.md": {module: ".ci/guard"},
	"docs/server.md": {"server", `ctx context.Context; db *drey.DB
		config *raft.Config; fsm raft.FSM; snapshots raft.SnapshotStore; transport raft.Transport`},
}

// impliedImports are those that code may use without showing them.
var impliedImports = []string{
	"bytes", "context", "encoding/json", "errors", "expvar", "fmt", "io", "log", "os", "time",
	library, library + "/bolt", library + "/collections", library + "/records", library + "/tuple",
	library + "/server/client", library + "/server/collector", library + "/server/raftstore",
	"github.com/hashicorp/raft", "github.com/prometheus/client_golang/prometheus", library + "/guard/testdata/nutsdb",
}

// complete makes a file of a block, which is a whole file, declarations, or the
// body of a function that returns an error. Messages point into the page.
func (s setting) complete(pageName string, block codeBlock) string {
	code := fmt.Sprintf("//line /%s:%d\n%s", pageName, block.line, block.code)
	if regexp.MustCompile(`(?m)^package `).MatchString(code) {
		return code
	}
	if !regexp.MustCompile(`(?m)^func `).MatchString(code) {
		code = "func _() error {\n" + code + "return nil\n}\n"
	}
	code = "var (" + s.variables + ")\n" + code
	head := "package docs\n"
	uncommented := regexp.MustCompile(`// .*`).ReplaceAllString(code, "")
	for _, imported := range impliedImports {
		if regexp.MustCompile(`[^\w./"]` + path.Base(imported) + `\.[A-Z]`).MatchString(uncommented) {
			head += fmt.Sprintf("import %q\n", imported)
		}
	}
	return head + code
}

func (p page) brokenCode(t *testing.T) (faults []string) {
	s := cmp.Or(settings[p.name], usualSetting)
	for _, block := range p.blocks {
		switch strings.ToLower(block.language) {
		case "":
			faults = append(faults, fmt.Sprintf("%s:%d: name the block's language, so that no Go is missed", p.name, block.line))
		case "go", "golang":
			file := filepath.Join(t.TempDir(), "block.go")
			must(t, os.WriteFile(file, []byte(s.complete(p.name, block)), 0o644))
			if output, err := goCommand(t, s.module, "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
				faults = append(faults, fmt.Sprintf("the code at %s:%d does not compile: %v\n%s", p.name, block.line, err, output))
			}
		}
	}
	return faults
}

func TestCodeInTheDocsCompiles(t *testing.T) {
	t.Parallel()
	for _, p := range readPages(t) {
		report(t, p.brokenCode(t))
	}
}

func TestBrokenCodeIsFound(t *testing.T) {
	t.Parallel()
	for markdown, want := range map[string]string{
		"```go\nreturn db.Sync()\n```":                  "",
		"Text\n\n```go\nreturn db.Flush()\n```":         "x.md:4: db.Flush undefined",
		"```go\nfunc f() { drey.Prefix(1) }\n```":       "x.md:2: cannot use 1",
		"```go\npackage main\nfunc main() { f() }\n```": "x.md:3: undefined: f",
		"```\nreturn db.Sync()\n```":                    "language",
	} {
		wantFault(t, parsePage(t, "x.md", markdown).brokenCode(t), want)
	}
}
