package stream

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// framed wraps any bytes in good frames.
func framed(records []byte) []byte { return framedAs(Narrow, records) }

func framedAs(version Version, records []byte) []byte {
	var out bytes.Buffer
	var w frameWriter
	w.start(&out, version)
	w.write(records)
	w.end()
	return out.Bytes()
}

// recode decodes a stream and encodes what it found.
func recode(data []byte) ([]byte, error) {
	var out bytes.Buffer
	d, err := NewDecoder(bytes.NewReader(data))
	e := NewEncoder(&out, d.frames.version)
	for err == nil {
		var r Record
		if r, err = d.Next(); err == nil && r.Kind == End {
			err = e.Finish()
			return out.Bytes(), err
		} else if err == nil {
			err = errors.Join(e.Add(r), d.Value(e.Value))
		}
	}
	return nil, err
}

const (
	sequence7 = "s\x07\x00\x00\x00\x00\x00\x00\x00"
	keyA      = "k\x01\x00\x02\x00\x00\x00ahi"
	keyB      = "x\x01\x00\x00\x00\x00\x00\xe8\x03\x00\x00\x00\x00\x00\x00b"
	childC    = "(\x01\x00c"
	childD    = "(\x01\x00d"
	sample    = sequence7 + keyA + keyB + childC + keyA + childD + "))" + childD + ")"
)

func TestLayoutNeverChanges(t *testing.T) {
	var out bytes.Buffer
	e := NewEncoder(&out, Narrow)
	err := errors.Join(
		e.Add(Record{Kind: Sequence, Sequence: 7}),
		e.Add(Record{Kind: Key, Name: []byte("a"), ValueBytes: 2, Expiry: row.Never}), e.Value([]byte("hi")),
		e.Add(Record{Kind: Key, Name: []byte("b"), Expiry: 1000}),
		e.Add(Record{Kind: Enter, Name: []byte("c")}), e.Add(Record{Kind: Leave}), e.Finish())
	if want := framed([]byte(sequence7 + keyA + keyB + childC + ")")); err != nil || !bytes.Equal(out.Bytes(), want) {
		t.Fatalf("got %q, %v; want %q", out.Bytes(), err, want)
	}
	const want = "8944524559444d50010000003d37db158987ffaf0a0000006b01000200000061686991ca3a72594e126c0000000025fb332dca2e87ff"
	if got := hex.EncodeToString(framed([]byte(keyA))); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

const wideKeyA = "k\x01\x00\x02\x00\x00\x00\x00\x00\x00\x00ahi"

func TestWideSizes(t *testing.T) {
	if again, err := recode(framedAs(Wide, []byte(wideKeyA))); err != nil || !bytes.Equal(again, framedAs(Wide, []byte(wideKeyA))) {
		t.Fatalf("got %q, %v", again, err)
	}
	for size, want := range map[int64]error{5 << 30: nil, 1 << 60: seal.ErrCorrupt, -1: seal.ErrCorrupt} {
		var out bytes.Buffer
		e := NewEncoder(&out, Wide)
		written := errors.Join(e.Add(Record{Kind: Key, Name: []byte("a"), ValueBytes: size, Expiry: 9}), e.Finish())
		d, err := NewDecoder(&out)
		if err := errors.Join(written, err); err != nil {
			t.Fatal(err)
		}
		if r, err := d.Next(); !errors.Is(err, want) || err == nil && (r.ValueBytes != size || r.Expiry != 9) {
			t.Errorf("a size of %d gave %+v, %v", size, r, err)
		}
	}
}

func TestEveryCutAndEveryFlipIsRefused(t *testing.T) {
	whole := framed([]byte(sample))
	if again, err := recode(whole); err != nil || !bytes.Equal(again, whole) {
		t.Fatalf("the intact stream gave %q, %v", again, err)
	}
	bad := [][]byte{append(slices.Clone(whole), 0)}
	for i := range whole {
		bad = append(bad, whole[:i])
		for bit := range 8 {
			flipped := slices.Clone(whole)
			flipped[i] ^= 1 << bit
			bad = append(bad, flipped)
		}
	}
	for _, data := range bad {
		if _, err := recode(data); !errors.Is(err, seal.ErrCorrupt) {
			t.Fatalf("%q gave %v", data, err)
		}
	}
}

func TestFramesAreChained(t *testing.T) {
	const frameBytes = sizeBytes + maxPayloadBytes + checksumBytes
	value := make([]byte, 4*maxPayloadBytes)
	value[2*maxPayloadBytes] = 1
	whole := framed(slices.Concat([]byte("k\x01\x00\x00\x00\x04\x00a"), value))
	if _, err := recode(whole); err != nil {
		t.Fatal(err)
	}
	one, two, three := headerBytes+frameBytes, headerBytes+2*frameBytes, headerBytes+3*frameBytes
	for name, data := range map[string][]byte{
		"swapped":  slices.Concat(whole[:one], whole[two:three], whole[one:two], whole[three:]),
		"repeated": slices.Concat(whole[:two], whole[one:two], whole[three:]),
		"emptied":  slices.Concat(whole[:headerBytes], whole[len(whole)-sizeBytes-checksumBytes:]),
	} {
		if _, err := recode(data); !errors.Is(err, seal.ErrCorrupt) {
			t.Errorf("%s frames gave %v", name, err)
		}
	}
}

var malformed = map[string]string{
	"an unknown kind":        "?",
	"a kind of zero":         "\x00",
	"a key twice":            keyA + keyA,
	"keys out of order":      keyB + keyA,
	"a key after a child":    childC + ")" + keyA,
	"a child twice":          childC + ")" + childC + ")",
	"a late sequence":        keyA + sequence7,
	"a sequence of zero":     "s\x00\x00\x00\x00\x00\x00\x00\x00",
	"leaving the root":       ")",
	"a bucket left open":     childC,
	"an empty key":           "k\x00\x00\x00\x00\x00\x00",
	"an empty name":          "(\x00\x00)",
	"half a value":           keyA[:len(keyA)-1],
	"a value of over 1 GiB":  "k\x01\x00\x01\x00\x00\x40a",
	"an expiry past the end": "x\x01\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\x7fb",
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	for name, records := range malformed {
		if _, err := recode(framed([]byte(records))); !errors.Is(err, seal.ErrCorrupt) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestNewerVersionIsNotDamage(t *testing.T) {
	header := binary.LittleEndian.AppendUint32([]byte(magic), uint32(Wide+1))
	if _, err := recode(binary.LittleEndian.AppendUint64(header, xxh3.Hash(header))); !errors.Is(err, wire.ErrVersion) {
		t.Fatalf("got %v", err)
	}
}

type shortWriter struct{}

func (shortWriter) Write(b []byte) (int, error) { return len(b) - 1, nil }

func TestShortWriteIsAFailure(t *testing.T) {
	if err := NewEncoder(shortWriter{}, Narrow).Finish(); !errors.Is(err, io.ErrShortWrite) {
		t.Fatalf("got %v", err)
	}
}

// FuzzDecoder takes its input both as a stream and as the records inside one,
// since no fuzzer gets past a checksum.
func FuzzDecoder(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(wideKeyA))
	f.Add(framed([]byte(sample)))
	for _, records := range malformed {
		f.Add([]byte(records))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := recode(data); err != nil && !errors.Is(err, seal.ErrCorrupt) && !errors.Is(err, wire.ErrVersion) {
			t.Fatalf("as a stream: %v", err)
		}
		for _, version := range []Version{Narrow, Wide} {
			again, err := recode(framedAs(version, data))
			if err != nil && !errors.Is(err, seal.ErrCorrupt) || err == nil && !bytes.Equal(again, framedAs(version, data)) {
				t.Fatalf("as records of version %d: %q, %v", version, again, err)
			}
		}
	})
}
