package sheet

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/keyset"
)

type rows = map[string]string

// newLoader returns a function that imports into an empty store.
func newLoader(t *testing.T) func(io.Reader, Options) (rows, error) {
	db, err := drey.Open("", &drey.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	seenIn := t.TempDir()
	return func(text io.Reader, options Options) (rows, error) {
		tx, err := db.Begin(drey.Write)
		if err != nil {
			t.Fatal(err)
		}
		defer tx.Rollback()
		_, _, err = Import(tx.Root(), text, keyset.New(seenIn), options)
		stored := rows{}
		for key, value := range tx.Scan(drey.Range{}) {
			stored[string(key)] = string(value)
		}
		return stored, err
	}
}

var (
	byID        = Options{KeyField: "id"}
	lineEndings = []string{"\n", "\r\n", "\r", "\r\r\n"}
)

func TestSheetsAsPeopleSaveThem(t *testing.T) {
	load := newLoader(t)
	plain := rows{"007": "1,5", "b": "12\" pizza\nhot", "c": ""}
	records := rows{"007": `{"id":"007","a;b":"12345678901234567890"}`, "é": `{"id":"é","a;b":" \"<\\"}`}
	const body = "007,\"1,5\"\nb,\"12\"\" pizza\nhot\"\nc,\n"
	for _, c := range []struct {
		options Options
		text    string
		want    rows
	}{
		{Options{}, "key,value\n" + body, plain},
		{Options{}, "\ufeff\n,\n \n\" KEY \",Value \n\n" + body + ",\n\"\", \n\n", plain},
		{Options{}, "value;key;;\n1,5;007;;\n\"12\"\" pizza\nhot\";b\n;c;;;;", plain},
		{Options{}, "\tkey\tvalue\n\t007\t1,5\n\tb\t\"12\"\" pizza\nhot\"\n\tc\t", plain},
		{Options{}, "\"key\", \"value\"\n007, \"1,5\"\nb, \"12\"\" pizza\nhot\"\nc, \n", plain},
		{Options{}, "\ufeffsep=,\nkey,value\n" + body, plain},
		{Options{}, "\"sep=:\",,\nkey:value\na:b,c", rows{"a": "b,c"}},
		{Options{Delimiter: '§'}, "key§value\n\"a\"§\"b\"", rows{"a": "b"}},
		{Options{}, "key|value\na|12\" pizza\nb|{\"c\":1}", rows{"a": `12" pizza`, "b": `{"c":1}`}},
		{Options{}, "key\t value\n a\t\nb\t c", rows{" a": "", "b": " c"}},
		{Options{SkipUnknownFields: true}, ",key,note,value\n0,a,x,b", rows{"a": "b"}},
		{Options{}, "key,value", rows{}},
		{Options{}, "key,value\n\ufeff\"a\",\ufeffb\n\ufeff\n\ufeffc,d\n\ufeff", rows{"a": "\ufeffb", "c": "d"}},
		{Options{Delimiter: '\t'}, "key\tvalue\na\t\"b\nc\td\"", rows{"a": "b\nc\td"}},
		{byID, "id,a;b\n007,12345678901234567890\né, \"<\\", records},
		{Options{KeyField: "ID"}, " id \t\ta;b\t\n007\t\t12345678901234567890\né\t\t\" \"\"<\\\"\t", records},
		{byID, "id;a,b,c\n1;2,3,4", rows{"1": `{"id":"1","a,b,c":"2,3,4"}`}},
		{byID, "id\na;b", rows{"a;b": `{"id":"a;b"}`}},
		{Options{KeyField: "key"}, "key,value\na,b", rows{"a": `{"key":"a","value":"b"}`}},
	} {
		for _, ending := range lineEndings {
			text := strings.ReplaceAll(c.text, "\n", ending)
			if got, err := load(iotest.OneByteReader(strings.NewReader(text)), c.options); err != nil || !maps.Equal(got, c.want) {
				t.Errorf("%q gave %q, %v", text, got, err)
			}
		}
	}
}

func TestFaultsAreNamedWithTheirLine(t *testing.T) {
	load := newLoader(t)
	for _, c := range []struct {
		options    Options
		text, want string
	}{
		{Options{}, "id;name\n1;a", `line 1: this is not JSON, and as CSV its columns are "id", "name", not key and value; --key-field`},
		{Options{}, "key,value,note", `the columns are "key", "value", "note"; --key-field`},
		{Options{}, "key,value,value", `both "value" and "value"`},
		{byID, "\nPrices,\nid,name", `line 2: --key-field is "id", but the columns are "Prices"; the first row must be the header`},
		{byID, "id,a, a", `two columns are named "a"`},
		{byID, "id,a;id", "--delimiter"},
		{byID, "sep=;\nid;a\n1;\"x\ny\"\n\n1;\"x\ny\"", `line 6: the key "1" is repeated: line 3`},
		{byID, "id,a\n1,x\n,y", `line 3: the key is missing: column "id"`},
		{byID, "id,a\n1", `line 2: the row ends before column "a"`},
		{byID, "id,a\n1,2,5", `line 2: the row has more cells than the header, such as "5"`},
		{byID, ",id\n0,1", `line 2: column 1 holds "0", but has no name`},
		{byID, "id,a\n1,x\n\ufeffid,a", "line 3: the header is repeated"},
		{byID, "id,a\n1,\"x\n2,y\n3,z", "line 2: cell 2 begins with a quote"},
		{byID, "id,a\n1,\"x\n2,\"y\"\n", "line 2: cell 2 begins with a quote"},
		{byID, "id,a\n\"1\" ,x\n", "line 2: cell 1 begins with a quote"},
		{byID, "id\ta\n1\t\"big\n2\tsmall\n\n3\t12\"", "line 2: a quote here ends on a later line"},
		{byID, "id,a\n1,x\n2,caf\xe9", "line 3: the text is neither UTF-8"},
		{byID, "id\n" + strings.Repeat("k", 1<<16), "line 2: the key is over the limit"},
	} {
		for _, ending := range lineEndings {
			text := strings.ReplaceAll(c.text, "\n", ending)
			if _, err := load(strings.NewReader(text), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.80q gave %v, want %s", text, err, c.want)
			}
		}
	}
}

func TestAnyCellSurvives(t *testing.T) {
	load := newLoader(t)
	cell := rapid.StringOf(rapid.RuneFrom([]rune(",;\t|\"\n \\0é\x00\x1b\u00a0\U000e0001")))
	rapid.Check(t, func(t *rapid.T) {
		want := rows{"a": cell.Draw(t, "a"), "id": "k", "b": cell.Draw(t, "b")}
		var text strings.Builder
		out := csv.NewWriter(&text)
		out.Comma, out.UseCRLF = rapid.SampledFrom([]rune(delimiters)).Draw(t, "delimiter"), rapid.Bool().Draw(t, "CRLF")
		writeErr := out.WriteAll([][]string{{"a", "id", "b"}, {want["a"], want["id"], want["b"]}})
		stored, loadErr := load(strings.NewReader(text.String()), byID)
		if errors.Is(loadErr, errMerged) {
			stored, loadErr = load(strings.NewReader(text.String()), Options{KeyField: "id", Delimiter: '\t'})
		}
		var got rows
		if err := errors.Join(writeErr, loadErr, json.Unmarshal([]byte(stored["k"]), &got)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q gave %q, %v", text.String(), stored, err)
		}
	})
}

func TestLineBreaksUnlikeTheFilesOwnAreKept(t *testing.T) {
	load := newLoader(t)
	for _, own := range lineEndings {
		for _, inCell := range lineEndings {
			text := strings.NewReplacer("$", own, "^", inCell).Replace(`sep=,$$key,value$$"a^b","c$d^^e"$f,g^h,"^"`)
			if inCell == own {
				inCell = "\n"
			}
			want := rows{"a" + inCell + "b": "c\nd" + inCell + inCell + "e", "f": "g", "h": inCell}
			if got, err := load(iotest.OneByteReader(strings.NewReader(text)), Options{}); err != nil || !maps.Equal(got, want) {
				t.Errorf("%q gave %q, %v", text, got, err)
			}
		}
	}
}

func TestFailedReadIsNotTheEnd(t *testing.T) {
	load := newLoader(t)
	const text = "sep=,\r\nkey,value\r\na,\"b\r\nc\"\r\n"
	broken := errors.New("broken")
	for n := range len(text) + 1 {
		if _, err := load(io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(broken)), Options{}); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: %v", n, err)
		}
	}
}

func TestRowLimit(t *testing.T) {
	load := newLoader(t)
	longest := strings.Repeat("v", maxRowBytes-len("a,"))
	if got, err := load(strings.NewReader("key,value\n\na,"+longest+"\r\n"), Options{}); err != nil || got["a"] != longest {
		t.Errorf("the longest row gave %v", err)
	}
	rest := strings.NewReader(strings.Repeat(strings.Repeat("b", 99)+"\n", maxRowBytes/50))
	_, err := load(io.MultiReader(strings.NewReader("key,value\na,\""), rest), Options{})
	if !errors.Is(err, errRowSize) || !strings.HasPrefix(err.Error(), "line 2:") || rest.Len() < maxRowBytes/2 {
		t.Errorf("an open quote gave %v, with %d bytes unread", err, rest.Len())
	}
}
