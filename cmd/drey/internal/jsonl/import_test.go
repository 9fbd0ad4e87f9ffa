package jsonl

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/dreydb/drey/collections"
	"github.com/dreydb/drey/internal/cli"
)

var goodLines = map[string][]string{
	`{"key":"a","value":null}`:                                                               {"a=null"},
	`{"bucket":"x","key":null,"value":null}`:                                                 {"<x>"},
	`{"key":"a","value":"b"}`:                                                                {"a=b"},
	` { "VALUE" :	"" , "Key" : 42 } `:                                                        {"42="},
	`{"k\u0065y":"\ud83d\ude00\ufffd","value":"\"\\\/\b\f\n\r\t\u0000"}`:                     {"😀\ufffd=\"\\/\b\f\n\r\t\x00"},
	`{"key":"a","value":123456789012345678901234567890.10e+400}`:                             {"a=123456789012345678901234567890.10e+400"},
	`{"value":{"b": "}\"\\", "a":[1,{}]},"key":"a"}`:                                         {`a={"b": "}\"\\", "a":[1,{}]}`},
	`{"key":"a","value":[null] }`:                                                            {"a=[null]"},
	`{"key":"a","value":false}`:                                                              {"a=false"},
	`{"keyBase64":"/w==","value_base64":"-_\r\n8"}`:                                          {"\xff=\xfb\xff"},
	`{"key_hex":"fF00","value":null,"value_hex":""}`:                                         {"\xff\x00="},
	`{"bucket":null,"key":"a","value":"b","expiry":null}`:                                    {"a=b"},
	`{"bucket":"","key":"a","value":"b"}`:                                                    {"a=b"},
	`{"bucket":"x/y\\x2fz","key":"a","value":"b"}`:                                           {"<x>", "<x><y/z>", "<x><y/z>a=b"},
	`{"bucket":["x/y", 7]}`:                                                                  {"<x/y>", "<x/y><7>"},
	`{"bucket_base64":["/w==","YQ=="],"sequence":"3"}`:                                       {"<\xff>", "<\xff><a>", "<\xff><a>#3"},
	`{"bucket_hex":"2f","sequence":7.0}`:                                                     {"</>", "</>#7"},
	`{"bucket":[],"sequence":18446744073709551615}`:                                          {"#18446744073709551615"},
	`{"sequence":5}` + "\n" + `{"sequence":4}`:                                               {"#5"},
	`{"key":"a","value":1}` + "\n" + `{"key":"a","value":2}`:                                 {"a=2"},
	`{"key":"a","value":1}` + "\n" + `{"key":"a","value":2,"expiry":"2001-01-01T00:00:00Z"}`: nil,
	"": nil, "\n": nil, "\ufeff": nil, "\xff\xfe": nil,
}

func TestGoodLines(t *testing.T) {
	for text, want := range goodLines {
		t.Run(text, func(t *testing.T) {
			tx, err := load(t, iotest.OneByteReader(strings.NewReader(text)))
			must(t, err)
			holds(t, tx, want...)
		})
	}
}

func TestExpiry(t *testing.T) {
	for want, spellings := range map[string][]string{
		"": {`"expiry":0`, `"expiry":""`, `"expiry_ms":0`, `"expiry":"0001-01-01T00:00:00Z"`},
		"@1893456000000": {
			`"expiry":"2030-01-01T00:00:00Z"`, `"expiry":"2030-01-01t00:00z"`, `"expiry":"2030-01-01 01:00:00+01"`,
			`"expiry":"2030-01-01T05:30:00+0530"`, `"expiry":"2029-12-31 19:00:00 -0500 EST"`, `"expiry":"2030-01-01 00:00:00 UTC"`,
			`"expiry":1893456000`, `"expiry":"1893456000"`, `"expiry":1893456000.0`, `"expiryMs":1893456000000`,
		},
		"@1893456000251":       {`"expiry":1893456000.2501`, `"expiry":"2030-01-01T00:00:00.2501Z"`},
		"@253402300799000":     {`"expiry":"9999-12-31T23:59:59Z"`},
		"@4611686018427387904": {`"expiry_ms":9223372036854775807`},
	} {
		for _, spelling := range spellings {
			t.Run(spelling, func(t *testing.T) {
				tx, err := load(t, strings.NewReader(`{"key":"a","value":"b",`+spelling+`}`))
				must(t, err)
				holds(t, tx, "a=b"+want)
			})
		}
	}
}

var badLines = map[string]string{
	`[1]`:                                "record 1: want a JSON object",
	`{"key":"a",`:                        "spans lines",
	`{"key":"a"}`:                        `value of key "a" is missing`,
	`{"key":"a","value_base64":null}`:    `value of key "a" is missing`,
	`{"key":"a","vlaue":1}`:              `the fields are "key", "vlaue"`,
	`key,value`:                          "want a JSON object",
	`{}`:                                 "key is missing",
	`{"bucket":"x","value":1}`:           "key is missing",
	`{"bucket":"x","expiry":1893456000}`: "key is missing",
	`{"key":"","value":1}`:               "it is empty",
	`{"key":true,"value":1}`:             "found true or false",
	`{"key":"a","Key":"b"}`:              `"Key": it is there twice`,
	`{"value":1,"value_hex":""}`:         "only one",
	`{"key":"a","value":1,}`:             "no comma after",
	`{'key':'a'}`:                        "name in double quotes",
	`{"key" "a"}`:                        "a colon",
	`{"key":"a" "value":1}`:              "a comma",
	`{"key":"a","value":1},`:             "end of the line",
	`{"key":"a","value":"b`:              "cut short",
	`{"key":"a","value":[{}`:             "cut short",
	`{"key":"a","value":[1}}`:            "is not JSON",
	`{"key":"a","value":01}`:             "is not JSON",
	`{"key":"a","value":NaN}`:            "want a JSON value",
	`{"key":"a","value":nil}`:            "is not JSON",
	`{"value":"C:\data"}`:                "backslash",
	`{"value":"C:\users"}`:               "four hex digits",
	"{\"value\":\"\t\"}":                 "control character",
	"{\"value\":\"caf\xe9\"}":            "not UTF-8",
	"{\"value\":[\"caf\xe9\"]}":          "not UTF-8",
	`{"value":"\ud800"}`:                 `\ud800 is half`,
	`{"value":"\ud800\u0041"}`:           `\ud800 is half`,
	`{"key":"\udc00\ud800"}`:             `\udc00 is half`,
	`{"value_base64":"YQ==YQ=="}`:        "not base64",
	`{"value_base64":1234}`:              "want a string",
	`{"value_hex":"abc"}`:                "hex digits",
	`{"bucket":"a//b"}`:                  "exact names in an array",
	`{"bucket":["a",""]}`:                "name 2: it is empty",
	`{"bucket":["a",]}`:                  "name 2: want a JSON value",
	`{"sequence":-1}`:                    "whole number",
	`{"sequence":18446744073709551616}`:  "whole number",
	`{"key":"a","value":1,"sequence":1}`: "belongs to a bucket",
	`{"expiry":"2030-01-01T00:00:00"}`:   "with its zone",
	`{"expiry":"2030-02-30T00:00:00Z"}`:  "valid time",
	`{"expiry":3600}`:                    "not how long it lives",
	`{"expiry":1893456000000}`:           "expiry_ms",
	`{"expiry_ms":1893456000}`:           "whole milliseconds",
	`{"export_failed":"damage"}`:         "not whole",
}

func refuses(t *testing.T, text string, messages ...string) {
	t.Helper()
	_, err := load(t, strings.NewReader(text))
	for _, message := range messages {
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%.80q gave %v, want %q", text, err, message)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	const good = `{"key":"a","value":"b"}`
	for line, cause := range badLines {
		refuses(t, good+"\r\n\n"+line+"\n"+good, "line 3", cause)
		refuses(t, line, "line 1", cause)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	long := strings.Repeat("é😀\ufffd\ufeff", 30_000)
	first, second := `{"key":"a","value":"`+long+`"}`, `{"key":"b","value":1}`
	for _, text := range []string{
		first + "\n" + second,
		"\ufeff" + first + "\r\n\ufeff" + second + "\r\n",
		"\n \t\n" + first + " \r" + second + "\r\r\n\n",
	} {
		for _, saved := range []string{text, inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text)} {
			tx, err := load(t, iotest.HalfReader(strings.NewReader(saved)))
			must(t, err)
			holds(t, tx, "a="+long, "b=1")
		}
	}
}

func TestInvalidUTF16IsNeverReplaced(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		start := inUTF16(order, "\ufeff"+`{"key":"�","value":1}`+"\n"+`{"key":"a","value":"`)
		high, low, end := string(order.AppendUint16(nil, 0xd83d)), string(order.AppendUint16(nil, 0xde00)), inUTF16(order, `"}`)
		for _, rest := range []string{high + end, low + end, low + low + end, high + high + low + end, high, end + "\xfd"} {
			refuses(t, start+rest, "line 2: ", "half of a character")
		}
	}
}

func TestFailedReadIsNotTheEnd(t *testing.T) {
	const text = `{"bucket":["x"],"key":"\ud83d\ude00","value":[1],"expiry":0}` + "\r\n"
	broken := errors.New("broken")
	for n := range len(text) + 1 {
		if _, err := load(t, io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("after %d bytes: %v", n, err)
		}
	}
}

func TestLimitsCountDecodedBytes(t *testing.T) {
	const limit = 3 * pieceBytes / 2
	for _, size := range []int{limit - 2, limit - 1, limit, limit + 1} {
		value := strings.Repeat("\n", size)
		for _, field := range []string{
			`"value":"` + strings.Repeat(`\u000a`, size) + `"`,
			`"value_base64":"` + base64.StdEncoding.EncodeToString([]byte(value)) + `"`,
			`"value_base64":"` + base64.RawURLEncoding.EncodeToString([]byte(value)) + `"`,
			`"value_hex":"` + hex.EncodeToString([]byte(value)) + `"`,
		} {
			lines := reader{scanner: newScanner(strings.NewReader(`{"key":"a",` + field + `}`)), valueLimit: limit}
			r, _, err := lines.next()
			if fits := size <= limit; fits && string(r.value.Head) != value || fits != (err == nil) {
				t.Errorf("%d bytes as %.20s: read %d, %v", size, field, r.value.Size, err)
			}
		}
	}
	longest := strings.Repeat("k", cli.MaxKeyBytes)
	tx, err := load(t, strings.NewReader(`{"bucket":["`+longest+`"],"key":"`+longest+`","value":1}`))
	must(t, err)
	survivesRoundTrip(t, tx)
	refuses(t, `{"key":"k`+longest+`"}`, "limit of 65,535 bytes")
}

type endless byte

func (e endless) Read(data []byte) (int, error) {
	for i := range data {
		data[i] = byte(e)
	}
	return len(data), nil
}

func TestEndlessLineIsRefused(t *testing.T) {
	for _, start := range []string{`{"`, `{"key":"`, `{"value":`, `{"value":[`, `{"value_hex":"`, `{"bucket":["`, `{"other":"`} {
		lines := reader{scanner: newScanner(io.MultiReader(strings.NewReader(start), endless('1'))), valueLimit: 1 << 20, skipUnknown: true}
		if _, _, err := lines.next(); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("%s: %v", start, err)
		}
	}
}

func TestCollectionsAreNeverMerged(t *testing.T) {
	const text = `{"bucket":["drey:collections"],"key":"a","value":"1"}
		{"key":"between","value":"2"}
		{"bucket":["drey:collections"],"key":"b","value":"3"}`
	tx, err := load(t, strings.NewReader(text))
	must(t, err)
	holds(t, tx, "between=2", "<drey:collections>", "<drey:collections>a=1", "<drey:collections>b=3")
	_, err = Import(tx.Root(), strings.NewReader(text), noKeys(), ImportOptions{})
	if err == nil || !strings.Contains(err.Error(), "line 1: its bucket already has collections") {
		t.Errorf("a second import gave %v", err)
	}
	_, err = load(t, strings.NewReader(text+"\n"+text))
	if err == nil || !strings.Contains(err.Error(), "line 4: it repeats a row of collections") {
		t.Errorf("two exports in one file gave %v", err)
	}
	rows, err := tx.Bucket(collections.BucketName)
	must(t, err)
	_, err = Import(rows, strings.NewReader(`{"key":"c","value":"4"}`), noKeys(), ImportOptions{TopName: collections.BucketName})
	if err == nil || !strings.Contains(err.Error(), "already has collections") {
		t.Errorf("an import straight into their bucket gave %v", err)
	}
}
