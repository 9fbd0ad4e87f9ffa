package gotree

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dreydb/drey/bench/internal/rowfile"
)

const sample = `// Package shapes has one function.
package shapes

//line elsewhere.go:500
func Area(w, h int) int { /* signed */ w *= h
	return w & w // Both are <0> alike.
}

/* It
   ends. */
`

func treeOf(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for path, text := range files {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func texts(t *testing.T, rows []rowfile.Row, err error) (texts []string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		texts = append(texts, string(row.Key)+" "+string(row.Value))
	}
	return texts
}

func TestADocumentIsADeclarationWithItsComments(t *testing.T) {
	rows, err := Documents(treeOf(map[string]string{"a/s.go": sample, "bad.go": sample + "}", "s.txt": sample + "\n"}), 1, math.MaxInt64)
	want := []string{
		`a/s.go:000001 {"path":"a/s.go","package":"shapes","kind":"package","lines":[` +
			`{"line":1,"offset":0,"comment":"// Package shapes has one function."},{"line":2,"offset":36,"code":"package shapes"}]}`,
		`a/s.go:000004 {"path":"a/s.go","package":"shapes","kind":"func","name":"Area","lines":[` +
			`{"line":4,"offset":52,"comment":"//line elsewhere.go:500"},` +
			`{"line":5,"offset":76,"code":"func Area(w, h int) int { /* signed */ w *= h"},` +
			`{"line":6,"offset":122,"code":"\treturn w & w","comment":"// Both are <0> alike."},{"line":7,"offset":159,"code":"}"},` +
			`{"line":9,"offset":162,"comment":"/* It"},{"line":10,"offset":168,"comment":"   ends. */"}]}`,
	}
	if got := texts(t, rows, err); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAnEntryIsAnIdentifierOnALineOfAFileThatIsNoCopy(t *testing.T) {
	rows, err := Index(treeOf(map[string]string{"a.go": sample, "b.go": sample}), 1, math.MaxInt)
	got := texts(t, rows, err)
	path := strings.Split(got[0], "\x00")[1]
	entry := func(name string, line, column byte) string {
		return name + "\x00" + path + string([]byte{0, 0, 0, 0, line, ' ', column})
	}
	want := []string{entry("shapes", 2, 9), entry("Area", 5, 6), entry("w", 5, 11), entry("h", 5, 14), entry("int", 5, 16), entry("w", 6, 9)}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongDeclarationIsSplitAndLosesOnlyALineThatFitsNowhere(t *testing.T) {
	const count, tooLong = 300, 100
	text := "package long\nvar numbers = []string{\n"
	for i := range count {
		text += fmt.Sprintf("\t\"%d\",\n", i)
		if i == tooLong {
			text += `"` + strings.Repeat("x", maxDocument) + "\",\n"
		}
	}
	rows, err := Documents(treeOf(map[string]string{"some/package/long.go": text + "}\n"}), 1, math.MaxInt64)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, row := range rows {
		var d document
		if err := json.Unmarshal(row.Value, &d); err != nil {
			t.Fatal(err)
		}
		for _, l := range d.Lines {
			got.WriteString(l.Code + "\n")
		}
	}
	if want := strings.Replace(text, `"`+strings.Repeat("x", maxDocument)+"\",\n", "", 1) + "}\n"; got.String() != want {
		t.Errorf("the documents hold:\n%s", &got)
	}
}

func TestTheToolchainGivesSetsOfTheSizeAskedThatFollowTheSeed(t *testing.T) {
	const bytes, entries = 1_000_000, 20_000
	tree, err := Source()
	if err != nil {
		t.Fatal(err)
	}
	sets := func(seed uint64) (documents, index []rowfile.Row) {
		documents, documentsErr := Documents(tree, seed, bytes)
		index, indexErr := Index(tree, seed, entries)
		if documentsErr != nil || indexErr != nil {
			t.Fatal(documentsErr, indexErr)
		}
		return documents, index
	}
	documents, index := sets(1)
	total := 0
	for _, row := range documents {
		total += len(row.Key) + len(row.Value)
		if !json.Valid(row.Value) || len(row.Value) < minDocument || len(row.Value) > maxDocument {
			t.Fatalf("%s is %s", row.Key, row.Value)
		}
	}
	if total > bytes || total < bytes-2*maxDocument || len(index) != entries {
		t.Errorf("%d bytes of documents and %d entries", total, len(index))
	}
	keys := map[string]bool{}
	for _, row := range slices.Concat(documents, index) {
		if keys[string(row.Key)] {
			t.Fatalf("two rows have the key %q", row.Key)
		}
		keys[string(row.Key)] = true
	}
	for seed, want := range map[uint64]bool{1: true, 2: false} {
		if d, i := sets(seed); reflect.DeepEqual(d, documents) != want || reflect.DeepEqual(i, index) != want {
			t.Errorf("whether seed %d repeats the sets of seed 1 should be %t", seed, want)
		}
	}
}
