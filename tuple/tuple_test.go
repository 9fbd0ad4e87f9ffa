package tuple

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"flag"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// These are defaults: flags on the command line are parsed later, and win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A column is one place of two tuples.
type column struct {
	parts [2][]byte
	// order compares the two values, in the column's direction.
	order int
	// cut checks that key begins with one of the values, and returns the rest.
	cut func(side int, key []byte) []byte
}

func columns[T Part](values *rapid.Generator[T], compare func(a, b T) int) *rapid.Generator[column] {
	return rapid.Custom(func(t *rapid.T) column {
		pair := [2]T{values.Draw(t, "a"), values.Draw(t, "b")}
		if rapid.Bool().Draw(t, "same") {
			pair[1] = pair[0]
		}
		c := column{parts: [2][]byte{Append(nil, pair[0]), Append(nil, pair[1])}, order: compare(pair[0], pair[1])}
		if rapid.Bool().Draw(t, "descending") {
			c.parts, c.order = [2][]byte{AppendDesc(nil, pair[0]), AppendDesc(nil, pair[1])}, -c.order
		}
		c.cut = func(side int, key []byte) []byte {
			got, rest, err := Cut[T](key)
			if err != nil || compare(got, pair[side]) != 0 {
				t.Fatalf("%v came back as %v, %v", pair[side], got, err)
			}
			return rest
		}
		return c
	})
}

var (
	awkwardBytes = rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xfe, 0xff}), 0, 4)
	floats       = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{
		math.NaN(), -math.NaN(), 0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.SmallestNonzeroFloat64, -math.SmallestNonzeroFloat64,
	}))
	times = rapid.Custom(func(t *rapid.T) time.Time {
		seconds := rapid.OneOf(rapid.Int64Range(-1<<62, 1<<62), rapid.Just(time.Time{}.Unix()), rapid.Int64Range(-1, 1))
		zone := time.FixedZone("", rapid.IntRange(-12, 12).Draw(t, "zone")*3600)
		return time.Unix(seconds.Draw(t, "seconds"), rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds")).In(zone)
	})
	anyColumn = rapid.OneOf(
		columns(awkwardBytes, bytes.Compare),
		columns(rapid.Map(awkwardBytes, func(b []byte) string { return string(b) }), cmp.Compare),
		columns(rapid.Int64(), cmp.Compare),
		columns(rapid.Int8(), cmp.Compare),
		columns(rapid.Map(rapid.Int64(), func(n int64) time.Duration { return time.Duration(n) }), cmp.Compare),
		columns(rapid.Uint64(), cmp.Compare),
		columns(floats, cmp.Compare),
		columns(rapid.Float32(), cmp.Compare),
		columns(times, time.Time.Compare),
		columns(rapid.Bool(), func(a, b bool) int { return cmp.Compare(map[bool]int{true: 1}[a], map[bool]int{true: 1}[b]) }),
	)
)

func TestKeysSortAsTuplesAndComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(anyColumn, 1, 5).Draw(t, "columns")
		var keys [2][]byte
		order := 0
		for _, c := range all {
			keys, order = [2][]byte{append(keys[0], c.parts[0]...), append(keys[1], c.parts[1]...)}, cmp.Or(order, c.order)
		}
		if got := bytes.Compare(keys[0], keys[1]); got != order {
			t.Fatalf("%s and %s compare as %d, want %d", Format(keys[0]), Format(keys[1]), got, order)
		}

		var leading []byte
		order = 0
		for _, c := range all {
			leading, order = append(leading, c.parts[0]...), cmp.Or(order, c.order)
			r := Range(leading)
			if inside := bytes.Compare(r.Start, keys[1]) <= 0 && bytes.Compare(keys[1], r.End) < 0; inside != (order == 0) {
				t.Fatalf("%s is in the range of %s: %t", Format(keys[1]), Format(leading), inside)
			}
		}

		for side, key := range keys {
			for _, c := range all {
				key = c.cut(side, key)
			}
			if len(key) > 0 {
				t.Fatalf("%x is left over", key)
			}
		}
	})
}

// wantCanonical checks that Cut accepts only what Append writes.
func wantCanonical[T Part](t *rapid.T, key []byte) {
	part, rest, err := Cut[T](key)
	if errors.Is(err, ErrInvalid) {
		return
	}
	if read := key[:len(key)-len(rest)]; !bytes.Equal(read, Append(nil, part)) && !bytes.Equal(read, AppendDesc(nil, part)) {
		t.Fatalf("%x is read as the %T %[2]v", read, part)
	}
}

func TestDamagedKeysAreRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := append(anyColumn.Draw(t, "part").parts[0], awkwardBytes.Draw(t, "tail")...)
		key[rapid.IntRange(0, len(key)-1).Draw(t, "at")] += rapid.Byte().Draw(t, "change")
		key = key[:len(key)-rapid.IntRange(0, len(key)).Draw(t, "lost")]
		for _, check := range []func(*rapid.T, []byte){
			wantCanonical[string], wantCanonical[[]byte], wantCanonical[bool], wantCanonical[int64], wantCanonical[int8],
			wantCanonical[uint64], wantCanonical[uint16], wantCanonical[float64], wantCanonical[float32], wantCanonical[time.Time],
		} {
			check(t, key)
		}
		Format(key)
	})
}

func failure[T Part](key []byte) error {
	_, _, err := Cut[T](key)
	return err
}

func TestPartsThatDoNotFitAreRefused(t *testing.T) {
	for i, err := range []error{
		failure[int8](Append(nil, 128)), failure[uint64](Append(nil, -1)), failure[int64](Append(nil, uint64(1<<63))),
		failure[float32](Append(nil, 0.1)), failure[float64](Append(nil, 1)), failure[string](Append(nil, true)), failure[bool](nil),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("case %d gives %v", i, err)
		}
	}
}

// Stores in the field hold these bytes.
func TestStoredBytes(t *testing.T) {
	for _, c := range []struct {
		key       []byte
		hex, text string
	}{
		{Append(Append(nil, false), true), "0203", "(false, true)"},
		{Append(Append(nil, 0), -1), "100f", "(0, -1)"},
		{Append(Append(nil, uint16(256)), int64(256)), "120100120100", "(256, 256)"},
		{Append(Append(nil, -256), -257), "0e000dfeff", "(-256, -257)"},
		{Append(nil, uint64(math.MaxUint64)), "18ffffffffffffffff", "(18446744073709551615)"},
		{Append(nil, int64(math.MinInt64)), "078000000000000000", "(-9223372036854775808)"},
		{Append(Append(nil, 1.0), float32(-1)), "66bff000000000000066400fffffffffffff", "(1, -1)"},
		{Append(Append(nil, math.NaN()), math.Copysign(0, -1)), "660000000000000000668000000000000000", "(NaN, 0)"},
		{Append(Append(nil, "a\x00"), []byte{}), "736100ff0001730001", `("a\x00", "")`},
		{Append(nil, time.Unix(1, 2)), "74110100000002", "(1970-01-01T00:00:01.000000002Z)"},
		{AppendDesc(AppendDesc(nil, "a"), 1), "8c9efffeeefe", `(desc "a", desc 1)`},
		{append(Append(nil, 1), "sa"...), "11017361", "(1, 0x7361)"},
	} {
		if got := hex.EncodeToString(c.key); got != c.hex || Format(c.key) != c.text {
			t.Errorf("got %s %s, want %s %s", got, Format(c.key), c.hex, c.text)
		}
	}
}

func TestAppendingAllocatesNothing(t *testing.T) {
	type name string
	key, now, text := make([]byte, 0, 200), time.Now(), string(slices.Repeat([]byte("a\x00"), 20))
	allocations := testing.AllocsPerRun(10, func() {
		local := [3]byte{1, 2, 3}
		key = AppendDesc(Append(Append(key[:0], name(text)), local[:]), now)
		key = Append(Append(AppendDesc(Append(key, now.Unix()), uint64(now.Unix())), float64(now.Unix())), true)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
