package jsonl

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// awkwardBytes joins pieces that some layer of the format treats specially.
func awkwardBytes(random *rand.Rand, least int) []byte {
	pieces := []string{
		"a", "7", "/", `\`, `"`, `\x2f`, `\u0041`, " ", "\n", "\r", "\x1b", "\x7f", "\u0085", "\u2028", "\ufeff", "\ufffd",
		"é", "😀", "\U000e0001", "null", "{}", "\x00", "\xff", "\xed\xa0\x80",
	}
	var data []byte
	for range least + random.IntN(4) {
		data = append(data, pieces[random.IntN(len(pieces))]...)
	}
	return data
}

func fillAtRandom(t *testing.T, random *rand.Rand, bucket drey.Bucket, depth int) {
	if random.IntN(3) == 0 {
		must(t, bucket.SetSequence(math.MaxUint64>>random.IntN(64)))
	}
	for range random.IntN(3) * random.IntN(4) {
		key, value := awkwardBytes(random, 1), awkwardBytes(random, 0)
		if random.IntN(100) == 0 {
			value = bytes.Repeat(value, random.IntN(pieceBytes))
		}
		must(t, bucket.Put(key, value))
		if random.IntN(2) == 0 {
			must(t, bucket.Expire(key, time.UnixMilli(now.UnixMilli()+1+random.Int64N(1<<random.IntN(63)))))
		}
	}
	for range random.IntN(depth + 1) {
		child, err := bucket.CreateBucket(string(awkwardBytes(random, 1)))
		must(t, err)
		fillAtRandom(t, random, child, depth-1)
	}
}

func TestRandomStoresRoundTrip(t *testing.T) {
	for seed := range uint64(150) {
		t.Run("", func(t *testing.T) { // the subtest's number is the seed
			tx := begin(t)
			fillAtRandom(t, rand.New(rand.NewPCG(seed, 0)), tx.Root(), 3)
			survivesRoundTrip(t, tx)
			for line := range bytes.Lines(export(t, tx)) {
				if !json.Valid(line) {
					t.Errorf("%.200q is not JSON", line)
				}
			}
		})
	}
}

func TestExportedText(t *testing.T) {
	const text = `{"sequence":1}
{"key":"a","value":"é\n\u001b","expiry":"2030-01-01T00:00:00.5Z"}
{"key":"b","value_base64":"AAE=","expiry_ms":4611686018427387904}
{"bucket":["a/b","empty"]}
{"bucket_base64":["/w=="],"sequence":18446744073709551615}
{"bucket_base64":["/w==","YQ=="],"key_base64":"/g==","value":""}
`
	tx, err := load(t, strings.NewReader(text))
	must(t, err)
	if got := string(export(t, tx)); got != text {
		t.Errorf("exported\n%s", got)
	}
}

// FuzzImport checks that what is accepted is JSON, means what encoding/json
// takes it to mean, and survives a round trip.
func FuzzImport(f *testing.F) {
	for text := range goodLines {
		f.Add([]byte(text))
	}
	for text := range badLines {
		f.Add([]byte(text))
	}
	f.Add([]byte("\xff\xfe{\x00\"\x00\x3d\xd8"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var records []record
		for lines := (reader{scanner: newScanner(cli.NewTextReader(bytes.NewReader(text))), valueLimit: cli.MaxValueBytes}); ; {
			r, more, err := lines.next()
			if err != nil {
				return
			} else if !more {
				break
			}
			records = append(records, r)
		}
		if len(records) == 1 && text[0] == '{' && text[1] != 0 && bytes.HasSuffix(text, []byte("}")) {
			agreesWithEncodingJSON(t, text, records[0])
		}
		tx, err := load(t, bytes.NewReader(text))
		must(t, err)
		survivesRoundTrip(t, tx)
	})
}

func agreesWithEncodingJSON(t *testing.T, line []byte, r record) {
	var object struct{ Value json.RawMessage }
	must(t, json.Unmarshal(line, &object))
	want := []byte(object.Value)
	if want == nil || string(want) == "null" {
		return
	}
	if want[0] == '"' {
		var text string
		must(t, json.Unmarshal(want, &text))
		want = []byte(text)
	}
	if !bytes.Equal(r.value.Head, want) {
		t.Errorf("the value is %q, want %q", r.value.Head, want)
	}
}
