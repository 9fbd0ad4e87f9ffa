package quickjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type base struct {
	ID      uint64 `json:"id"`
	Created time.Time
}

type level int8

type plain struct {
	base
	Name    string  `json:"name,omitempty"`
	NAME    string  `json:",omitzero"`
	Skipped int     `json:"-"`
	Small   level   `json:"small"`
	Big     int64   `json:"big"`
	Ratio   float32 `json:"ratio"`
	Score   float64
	OK      bool
	Tags    []string
	Blob    []byte
	Next    *base
	Twice   **int
	Grid    [][]uint16
	Counts  map[string][]int
	hidden  int
}

// shout decodes itself, null included.
type shout string

func (s *shout) UnmarshalJSON(data []byte) error {
	*s = shout(bytes.ToUpper(data))
	return nil
}

type shoutPointer *shout

type octet byte

type quoted struct {
	N int `json:"n,string"`
}

type shadowed struct {
	base
	Created int
}

type unusual struct {
	Any      any
	Raw      json.RawMessage
	Number   json.Number
	Address  netip.Addr
	Large    *big.Int
	Shout    shout
	Shouts   []*shout
	Array    [2]int
	Octets   []octet
	ByNumber map[int]string
	Quoted   quoted
	Shadowed shadowed
	Pointed  struct{ *Exported }
	Named    struct{ P shoutPointer }
	Unnamed  struct{ T struct{ time.Time } }
	Dash     struct {
		A int `json:"-,"` //nolint:staticcheck // the odd name is what is tested
		B int `json:"a b"`
	}
	Children []unusual
}

type Exported struct{ X int }

func samples() (usual, others [][]byte) {
	seven, loud := new(7), new(shout("a"))
	when := time.Date(2031, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600))
	marshal := func(value any) []byte {
		data, err := json.Marshal(value)
		if err != nil {
			panic(err)
		}
		return data
	}
	usual = [][]byte{
		marshal(plain{hidden: 1}),
		marshal(plain{Tags: []string{}, Blob: []byte{}, Counts: map[string][]int{}, Big: math.MaxInt64, Name: strings.Repeat("é", sharedBytes)}),
		marshal(plain{
			base: base{math.MaxUint64, when}, Name: "a<\"\\\n\x00\u2028\xff😀", NAME: "b", Small: -128, Big: math.MinInt64,
			Ratio: math.MaxFloat32, Score: -1.5e-9, OK: true, Tags: []string{"", "x", "é", "y", "z"}, Blob: []byte{0, 255},
			Next: &base{ID: 1}, Twice: &seven, Grid: [][]uint16{{65535}, nil, {}}, Counts: map[string][]int{"a": {1}, "<": nil},
		}),
	}
	others = [][]byte{marshal(unusual{
		Any: map[string]any{"]": []any{1, "\"}"}}, Raw: []byte(`[1]`), Number: "1.5", Address: netip.MustParseAddr("192.0.2.1"),
		Large: big.NewInt(5), Shouts: []*shout{nil, loud}, Octets: []octet{1}, ByNumber: map[int]string{1: "a"},
		Pointed: struct{ *Exported }{&Exported{1}}, Named: struct{ P shoutPointer }{loud},
	})}
	// A time in an unnamed struct is written as a string, and is read only as an object.
	others[0] = bytes.Replace(others[0], []byte(`{"T":"0001-01-01T00:00:00Z"}`), []byte(`{"T":{}}`), 1)
	others = append(others, []byte(`{"Shout":null,"Children":[{"Any":1,"Children":[{}]}]}`), []byte(`{"Unnamed":{"T":"2001-01-01T00:00:00Z"}}`))
	return usual, others
}

var plainDecoder, unusualDecoder = NewDecoder[plain](), NewDecoder[unusual]()

func wantAsUnmarshal[V any](t *testing.T, d Decoder[V], data []byte) {
	t.Helper()
	var got, want V
	lent := bytes.Clone(data)
	gotErr, wantErr := d.Decode(lent, &got), json.Unmarshal(data, &want)
	clear(lent)
	if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q\ngives %+v, %v\nwant  %+v, %v", data, got, gotErr, want, wantErr)
	}
}

func TestWhatMarshalWritesIsDecodedHere(t *testing.T) {
	usual, others := samples()
	for _, data := range usual {
		wantAsUnmarshal(t, plainDecoder, data)
		if !plainDecoder.decodeUsual(data, new(plain)) {
			t.Errorf("%s was left to encoding/json", data)
		}
	}
	for _, data := range others[:2] {
		wantAsUnmarshal(t, unusualDecoder, data)
		if !unusualDecoder.decodeUsual(data, new(unusual)) {
			t.Errorf("%s was left to encoding/json", data)
		}
	}
}

var fragments = strings.Fields(`null true false 0 -0 01 - -1 1. .5 1.0 1e2 1E+ 1e999 1e39 128 65536 9223372036854775808
	-9223372036854775809 18446744073709551616 "" "a" "\u00e9" "\ud83d\ude00" "\ud83d" "\u+123" "\u12" "\/" "\x" "AA" "AA==" "A\nA=="
	[] {} [1,] [null] {"a":1,} {"a":[1],"a":null} " \ , : { } [ ] "name": "NAME":"x", "Name":"y", "id":1, "other":1,`)

func TestAnyValueAnywhereIsAsUnmarshalHasIt(t *testing.T) {
	for _, value := range append(fragments, "", " 1", "\"\xff\"", "\"\t\"", "\"\xef\xbf\xbd\"") {
		for _, name := range []string{"id", "Created", "name", "small", "big", "ratio", "Score", "OK", "Tags", "Blob", "Next", "Twice", "Grid", "Counts"} {
			wantAsUnmarshal(t, plainDecoder, fmt.Appendf(nil, `{%q:%s}`, name, value))
		}
		for f := range reflect.TypeFor[unusual]().Fields() {
			wantAsUnmarshal(t, unusualDecoder, fmt.Appendf(nil, `{%q:%s}`, f.Name, value))
		}
		data := []byte(value)
		wantAsUnmarshal(t, NewDecoder[*base](), data)
		wantAsUnmarshal(t, NewDecoder[string](), data)
		wantAsUnmarshal(t, NewDecoder[shout](), data)
		wantAsUnmarshal(t, NewDecoder[shoutPointer](), data)
		wantAsUnmarshal(t, NewDecoder[map[string]any](), data)
	}
}

func TestAlteredDocumentsAreAsUnmarshalHasThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alter := func(data []byte) []byte {
		start := random.IntN(len(data))
		end := min(start+random.IntN(4), len(data))
		if random.IntN(10) == 0 {
			return data[:start]
		}
		return slices.Concat(data[:start], []byte(fragments[random.IntN(len(fragments))]), data[end:])
	}
	usual, others := samples()
	for range 2000 {
		wantAsUnmarshal(t, plainDecoder, alter(usual[2]))
		wantAsUnmarshal(t, unusualDecoder, alter(others[random.IntN(len(others))]))
	}
}

func FuzzDecode(f *testing.F) {
	usual, others := samples()
	for _, data := range slices.Concat(usual, others) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		wantAsUnmarshal(t, plainDecoder, data)
		wantAsUnmarshal(t, unusualDecoder, data)
	})
}
