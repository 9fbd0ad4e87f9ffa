package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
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
	Dash     struct {
		A int `json:"-,"` //nolint:staticcheck // the odd name is what is tested
		B int `json:"a b"`
	}
	Children []unusual
}

type Exported struct{ X int }

func wantAsTheStandardLibrary[V any](t *testing.T, record V) {
	t.Helper()
	codec := jsonCodec[V]()
	data, err := codec.Encode(record)
	if err != nil {
		t.Fatal(err)
	}
	var got, want V
	if err := errors.Join(json.Unmarshal(data, &want), codec.Decode(data, &got)); err != nil {
		t.Fatal(err)
	}
	stored := string(data)
	clear(data) // as the end of a transaction may
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s decodes as %+v, want %+v", stored, got, want)
	}
}

func TestRecordsDecodeAsTheStandardLibraryHasThem(t *testing.T) {
	seven, loud := new(7), new(shout("a"))
	when := time.Date(2031, 2, 3, 4, 5, 6, 7, time.UTC)
	wantAsTheStandardLibrary(t, plain{hidden: 1})
	wantAsTheStandardLibrary(t, plain{Tags: []string{}, Blob: []byte{}, Counts: map[string][]int{}, Big: math.MaxInt64})
	wantAsTheStandardLibrary(t, plain{
		base: base{math.MaxUint64, when}, Name: "a<\"\\\n\x00\u2028\xff😀", NAME: "b", Small: -128, Big: math.MinInt64,
		Ratio: 3.4e38, Score: -1.5e-9, OK: true, Tags: []string{"", "x", "é", "y", "z"}, Blob: []byte{0, 255},
		Next: &base{ID: 1}, Twice: &seven, Grid: [][]uint16{{65535}, nil, {}}, Counts: map[string][]int{"a": {1}, "<": nil},
	})
	wantAsTheStandardLibrary(t, unusual{
		Any: map[string]any{"]": []any{1, "\"}"}}, Raw: []byte(`[1]`), Number: "1.5", Address: netip.MustParseAddr("192.0.2.1"),
		Large: big.NewInt(5), Shouts: []*shout{nil, loud}, Octets: []octet{1}, ByNumber: map[int]string{1: "a"},
		Pointed: struct{ *Exported }{&Exported{1}},
	})
}

func TestTheLargestFloat32IsStoredWholeOrRefused(t *testing.T) {
	table := NewTable("floats", func(p plain) uint64 { return p.ID })
	storetest.InMemory(t, drey.Options{}).MustUpdate(func(tx drey.Tx) {
		putErr := table.Put(tx.Root(), plain{Ratio: math.MaxFloat32})
		got, err := table.Get(tx.Root(), 0)
		storetest.WantError(t, err, storetest.Unless(putErr == nil, drey.ErrNotFound))
		storetest.WantEqual(t, "it came back", got.Ratio == math.MaxFloat32, putErr == nil)
	})
}
