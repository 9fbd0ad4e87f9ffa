package main

import (
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/cli"
)

func TestImportOfEachKindOfFile(t *testing.T) {
	for name, c := range map[string]struct {
		text, advice string
		flags        []string
		want         string
	}{
		"records": {`{"id":"007","name":"é"}`, "--key-field", line("--key-field", "id"), `{"id":"007","name":"é"}`},
		"array":   {`[{"id":"007"}]`, "--key-field", line("--key-field", "id"), `{"id":"007"}`},
		"pairs":   {"{\n \"007\": \"é\"\n}", "--pairs", line("--pairs"), "é"},
		"columns": {"id\tn\n007\t01", "--key-field", line("--key-field", "id"), `{"id":"007","n":"01"}`},
		"bracket": {"[n]:id\n1:007", "", line("--key-field", "id", "--delimiter", ":"), `{"[n]":"1","id":"007"}`},
		"sheet":   {"Key;Value\n007;é", "", nil, "é"},
		"null":    {`{"key":"007","value":null}`, "", nil, "null"},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			if c.advice != "" {
				sh.fed(c.text).exits(cli.ExitFailure, line("import", sh.store, "-"), "line 1", c.advice, "nothing was imported")
				sh.absent(sh.store)
			}
			sh.seed(map[string]string{"007": "replaced, and no repeat"})
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("\r\n" + c.text + "\r\n")
			sh.must(err)
			// The name of a file does not decide how it is read.
			file := filepath.Join(sh.folderOf(map[string]string{"a.csv": wide}), "a.csv")
			sh.exits(cli.ExitOK, append(line("import", sh.store, file), c.flags...), "imported 1 key")
			sh.same(sh.rows(), map[string]string{"007": c.want})
		})
	}
}

func TestRefusedFileChangesNothing(t *testing.T) {
	sh := newShell(t)
	old := map[string]string{"a": "old"}
	sh.seed(old)
	for text, cause := range map[string]string{
		"key,value\na,1\nb,2\na,3":       `line 4: the key "a" is repeated: line 2`,
		"key,value\na,1\n,2":             "line 3: the key is missing",
		"\x1f\x8b\x08":                   "compressed",
		"```json\n{}\n```":               "Markdown fence",
		"// a note\n{}":                  "a comment",
		"PK\x03\x04":                     "workbook",
		"\xff\xfe\x00\x00{\x00\x00\x00":  "neither UTF-8 nor UTF-16",
		"k\x00\x00\x00e\x00\x00\x00":     "neither UTF-8 nor UTF-16",
		"key,value\na,1\nb,\x80 per cup": "line 3: the text is neither UTF-8",
	} {
		sh.fed(text).exits(cli.ExitFailure, line("import", sh.store, "-"), cause, "nothing was imported")
	}
	sh.fed("a,b").exits(cli.ExitFailure, line("import", sh.store, "-", "--pairs"), "takes a JSON object")
	sh.fed("key,value\na,b").exits(cli.ExitFailure, line("import", sh.store, "-", "-b", collections.BucketName), "collections")
	for _, flags := range [][]string{
		{"--key-field", ""}, {"--delimiter", ""}, {"--delimiter", ";;"}, {"--delimiter", `"`},
		{"--pairs", "--key-field", "id"}, {"--pairs", "--delimiter", "tab"},
	} {
		sh.exits(cli.ExitUsage, append(line("import", sh.store, "-"), flags...))
	}
	sh.exits(cli.ExitUsage, line("import", sh.store, t.TempDir(), "--key-field", "id"), "is a folder")
	sh.fed("\ufeff \n").exits(cli.ExitOK, line("import", sh.store, "-"), "imported 0 keys")
	sh.same(sh.rows(), old)
}

func TestRepeatLateInALongFileIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs more keys than memory holds")
	}
	sh := newShell(t)
	text := []byte("key,value\n")
	for i := range 100_010 {
		text = append(strconv.AppendInt(text, int64(i), 10), ",\n"...)
	}
	sh.fed(string(text)+"100005,").exits(cli.ExitFailure, line("import", sh.store, "-"),
		`line 100012: the key "100005" is repeated: line 100007 has it already; nothing was imported`)
	sh.absent(sh.store)
}
