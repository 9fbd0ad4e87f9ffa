package dictionary

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/texttest"
)

// wantSafeUnpacking unpacks any bytes with an expanded dictionary and with one that is
// not. Both must stay in their room, and agree. They start from different memory, so
// they would differ if either let a byte show that it had not written.
func wantSafeUnpacking(t *testing.T, expanded *Dictionary, packed []byte, room int) (accepted bool) {
	unexpanded, _ := parse(expanded.stored)
	quick, slow := unpackFenced(t, expanded, packed, room, 0xA5), unpackFenced(t, unexpanded, packed, room, 0x5A)
	if !bytes.Equal(quick, slow) || len(quick) != 0 && len(quick) != Size(packed) {
		t.Fatalf("%x unpacks to %q when expanded, and else to %q", packed, quick, slow)
	}
	return len(quick) > 0
}

func TestRandomCodesStayInTheirRoom(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		e, random, accepted := trained(300, dense), seeded(7), 0
		for range 10_000 {
			codes, size := make([]uint16, random.IntN(12)), 0
			for i := range codes {
				codes[i] = uint16(random.IntN(e.symbols() + 3))
				if class := random.IntN(3 * len(repeatLengths)); class < len(repeatLengths) {
					codes[i] = uint16(repeatFlag | class<<distanceBits | random.IntN(min(size+2, maxDistance)))
					size += int(repeatLengths[class])
				} else if int(codes[i]) < e.symbols() {
					size += len(e.spelled.of(codes[i]))
				}
			}
			claimed := []int{size, size + 1, max(size-1, 0), random.IntN(size + 1)}[random.IntN(4)]
			packed := binary.AppendUvarint(nil, uint64(claimed))
			if dense {
				packed = e.dense.append(packed, codes)
			} else {
				packed, _ = binary.Append(packed, binary.LittleEndian, codes)
			}
			if wantSafeUnpacking(t, e.Dictionary, append(packed, texttest.Noise(random, random.IntN(2))...), claimed+Slack) {
				accepted++
			}
		}
		if accepted < 1000 || accepted > 9000 {
			t.Errorf("%d strings were accepted", accepted)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	encoders := map[bool]*Encoder{false: trained(300, false), true: trained(300, true)}
	for _, dense := range []bool{false, true} {
		for _, text := range [][]byte{language.Text(seeded(8), 90), make([]byte, 700), repeating([]byte("0123456789abcdefghijklmnopqrstuvwxyz"), 130)} {
			packed, _ := encoders[dense].Pack(nil, text)
			f.Add(dense, packed, int8(0))
			f.Add(dense, packed[:len(packed)/2], int8(-1))
		}
	}
	f.Fuzz(func(t *testing.T, dense bool, packed []byte, spare int8) {
		wantSafeUnpacking(t, encoders[dense].Dictionary, packed, max(Size(packed)+Slack+int(spare), 0))
	})
}

// storedWith returns a plain dictionary with the given halves of symbols.
func storedWith(halves ...uint16) []byte {
	stored, _ := binary.Append(make([]byte, len(ID{})+1), binary.LittleEndian, halves)
	return stored
}

// doublings spells 1, 2, 4, 8 and 16 bytes, and then 24, 28, 30 and 31.
var doublings = []uint16{singleByte, 'a', 0, 0, 1, 1, 2, 2, 3, 3, 4, 3, 5, 2, 6, 1, 7, 0}

func TestMalformedDictionariesAreRefused(t *testing.T) {
	accepts := func(stored []byte) bool {
		d, ok := parse(stored)
		return ok && d.expand()
	}
	dense := trained(10, true).Stored()
	if !accepts(storedWith(doublings...)) || !accepts(dense) {
		t.Fatal("a sound dictionary is refused")
	}
	const kindAt = len(ID{})
	for name, stored := range map[string][]byte{
		"an identity alone":      dense[:kindAt],
		"an unknown kind":        slices.Concat(dense[:kindAt], []byte{2}, dense[kindAt+1:]),
		"too few classes":        dense[:kindAt+classes],
		"a class with no bits":   slices.Concat(dense[:kindAt+1], []byte{0}, dense[kindAt+2:]),
		"too many short classes": slices.Concat(dense[:kindAt+1], bytes.Repeat([]byte{1}, classes)),
		"half a symbol":          storedWith(singleByte),
		"a loop on the left":     storedWith(singleByte, 'a', 1, 0),
		"a loop on the right":    storedWith(singleByte, 'a', 0, 1),
		"a missing half":         storedWith(singleByte, 'a', 0, 2),
		"a symbol too long":      storedWith(slices.Concat(doublings, []uint16{8, 0})...),
		"too many symbols":       storedWith(slices.Repeat([]uint16{singleByte, 'a'}, maxSymbols+1)...),
	} {
		if accepts(stored) {
			t.Errorf("a dictionary with %s is accepted", name)
		}
	}
}

func FuzzDictionary(f *testing.F) {
	f.Add(storedWith(doublings...), []byte{62, 8, 0, 8, 0})
	f.Add(storedWith(singleByte, 'a', 1, 1), []byte{9, 0, 0, 1, 0})
	for _, dense := range []bool{false, true} {
		e := trained(20, dense)
		packed, _ := e.Pack(nil, repeating([]byte(language[0]), 80))
		f.Add(e.Stored(), packed)
	}
	f.Fuzz(func(t *testing.T, stored, packed []byte) {
		d, ok := parse(stored)
		if !ok {
			return
		}
		unpackFenced(t, d, packed, Size(packed)+Slack, 0xA5)
		if !d.expand() {
			return
		}
		// Every move reads Slack bytes from the start of its symbol.
		if spare := cap(d.spelled.text) - len(d.spelled.text); spare < Slack {
			t.Fatalf("the spellings have %d bytes to spare", spare)
		}
		wantSafeUnpacking(t, d, packed, Size(packed)+Slack)
		if e := newEncoder(d); e != nil {
			roundTrip(t, e, repeating(append(packed, 0), 200))
		}
	})
}
