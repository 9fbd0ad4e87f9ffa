package jsonl

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var (
	byID    = ImportOptions{KeyField: "id"}
	asPairs = ImportOptions{Pairs: true}
	noFlag  = ImportOptions{Started: now}
)

var lineEndings = []string{"\n", "\r\n", "\r", "\r\r\n"}

func TestOtherProgramsJSON(t *testing.T) {
	const kettle, pot = `{"id":1,"name":"kettle"}`, `{"of":{"id":[3,"},:"]},"id":"007"}`
	both := []string{"007=" + pot, "1=" + kettle}
	for _, c := range []struct {
		options ImportOptions
		text    string
		want    []string
	}{
		{byID, kettle + "\n\n" + pot, both},
		{byID, "[" + kettle + "," + pot + "]", both},
		{byID, "[]\n[ " + kettle + " ]\n[\n" + pot + "\n]\n", both},
		{byID, "[\n  {\n    \"id\": 1,\n\n    \"name\": \"kettle\"\n  }\n  ,\n" + pot + "]", both},
		{byID, "{ \n\t\"id\": 1,\n\t\"name\": \"kettle\"\n}\n" + pot, both},
		{byID, `{ "\u0049d ": 12345678901234567890123, "x": 1.10, "y": "\ud800" }`, []string{`12345678901234567890123={ "\u0049d ": 12345678901234567890123, "x": 1.10, "y": "\ud800" }`}},
		{byID, `{"ID":1,"id":"\u00e9","bucket":true}`, []string{`é={"ID":1,"id":"\u00e9","bucket":true}`}},
		{asPairs, `{"tea":"007","milk":1.0,"key":null}`, []string{"key=null", "milk=1.0", "tea=007"}},
		{asPairs, "{\"a\":\n[1,\n 2]\n,\n\"b\"\n:{\"c\": 1}}\n{}\n[{\"c\":\"\"},{}]", []string{"a=[1,2]", `b={"c": 1}`, "c="}},
		{noFlag, "[{\"key\":\"a\",\n\"value\":null},\n{\"bucket\":\"x\",\"key\":\"a\",\"value\":2}]", []string{"a=null", "<x>", "<x>a=2"}},
	} {
		for _, ending := range lineEndings {
			text := strings.ReplaceAll(c.text, "\n", ending)
			tx, err := loadWith(t, iotest.OneByteReader(strings.NewReader(text)), c.options)
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			holds(t, tx, c.want...)
		}
	}
}

func TestFaultsInOtherProgramsJSON(t *testing.T) {
	skipping := ImportOptions{SkipUnknownFields: true}
	for _, c := range []struct {
		options    ImportOptions
		text, want string
	}{
		{noFlag, `{"id":1,"name":"kettle"}`, `line 1: the fields are "id", "name", not just "key" and "value"; --key-field NAME stores each whole record under one of them, and --pairs`},
		{skipping, `{"id":1,"name":"kettle"}`, `line 1: the fields are "id", "name", not just`},
		{noFlag, "[\n{\n\"key\":1,\n\"tags\":[\n],\n\"expiry\":\"soon\"}]", `line 2, record 1: the fields are "key", "tags", "expiry", not`},
		{noFlag, `{"key":1,"note":2,"value":3}`, "and --skip-unknown-fields"},
		{noFlag, `{` + strings.Repeat(`"a":1,`, 99) + `"b":2}`, `"a", and more, not`},
		{noFlag, "{\n\"n\":1,\"items\": [\n  {\"id\":1}]}", `jq '.["items"]'`},
		{byID, `{"items":[{"id":1}]}`, `jq '.["items"]'`},
		{noFlag, "[{\"key\":1,\"value\":1},\n{\"key\":1,\"value\":2}]", `line 2, record 2: the key "1" is repeated: line 1`},
		{byID, "{\"id\":1}\n\n{\"id\":\"1\"}", `line 3: the key "1" is repeated: line 1`},
		{byID, "[{\"id\":1},\n{\n\"a\":1,\n\"b\":2\n}]", `line 2, record 2: the key is missing: --key-field is "id", but the record's fields are "a", "b"`},
		{byID, "{\"id\":1,\"ID\":2}\n{\"ID\":3}", `line 2: the key would come from field "ID"`},
		{byID, `{"id":"a\ud800"}`, "half of a character"},
		{byID, `{}`, "fields are none"},
		{byID, `{"id":null}`, "line 1: the key is missing"},
		{byID, `{"id":""}`, "it is empty"},
		{byID, `{"id":[1]}`, "found an array"},
		{byID, `{"id":1,"id":2}`, `both "id" and "id"`},
		{byID, `{"id":"` + strings.Repeat("k", 1<<16) + `"}`, "limit of 65,535"},
		{byID, "{\"id\":1,\"a\":\"caf\xe9\"}", "not UTF-8"},
		{byID, "{\"id\":1\n{\"id\":2}", "line 1: the line ends before its object does"},
		{byID, "[{\"id\":1},\n", "the file ends"},
		{byID, "[{\"id\":1},\n]", "line 2, record 2: JSON allows no comma"},
		{byID, "[{\"id\":1}\n{\"id\":2}]", "line 2, record 2: want a comma or ]"},
		{byID, "[{\n\"id\":\"a\n\"}]", "line 2, record 1: the line ends inside a string"},
		{byID, "[{\"id\":1\n2}]", "is not JSON"},
		{asPairs, "{\n\"a\":1,\n\"a\":\n2}", `line 3: the key "a" is repeated: line 2`},
		{asPairs, "{\"a\":1,\n\"\":2}", "line 2: the key is missing"},
		{asPairs, "{\"a\":1\n\"b\":2}", "line 2: want a comma"},
		{asPairs, "{\"a\":1", "the file ends"},
	} {
		for _, ending := range lineEndings {
			text := strings.ReplaceAll(c.text, "\n", ending)
			if _, err := loadWith(t, strings.NewReader(text), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.80q gave %v, want %s", text, err, c.want)
			}
		}
	}
}

func TestArrayThatIsCutAnywhereIsRefused(t *testing.T) {
	const text = "[{\"id\":\"\\u00e9\",\r\n\"b\":[1]},\n{\"c\":2,\"id2\":3}]"
	broken := errors.New("broken")
	for n := 1; n < len(text); n++ {
		for _, options := range []ImportOptions{byID, asPairs} {
			if _, err := loadWith(t, strings.NewReader(text[:n]), options); err == nil {
				t.Errorf("%q was imported", text[:n])
			}
			if _, err := loadWith(t, io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(broken)), options); !errors.Is(err, broken) {
				t.Errorf("a failure after %q gave %v", text[:n], err)
			}
		}
	}
}

func TestEndlessRecordIsRefused(t *testing.T) {
	start := `[{"id":1,"text":"`
	if _, err := loadWith(t, io.MultiReader(strings.NewReader(start), endless('a')), noFlag); err == nil || !strings.Contains(err.Error(), `"id", "text"`) {
		t.Errorf("with no flag: %v", err)
	}
	if testing.Short() {
		return
	}
	if _, err := loadWith(t, io.MultiReader(strings.NewReader(start), endless('a')), byID); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("with a key field: %v", err)
	}
}
