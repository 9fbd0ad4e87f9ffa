package dictionary

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/texttest"
)

var language = texttest.New(1, 200)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func trained(symbols int, dense bool) *Encoder {
	return newEncoder(train(Sample(language.Texts(seeded(1))), symbols, dense))
}

func bothKinds(t *testing.T, test func(t *testing.T, dense bool)) {
	t.Run("plain", func(t *testing.T) { test(t, false) })
	t.Run("dense", func(t *testing.T) { test(t, true) })
}

// unpackFenced unpacks into so much room, and fails if a byte on either side changes.
// The room starts out full of one byte.
func unpackFenced(t *testing.T, d *Dictionary, packed []byte, room int, fill byte) []byte {
	t.Helper()
	const fenceBytes = 2 * maxDistance
	memory := bytes.Repeat([]byte{fill}, room+2*fenceBytes)
	size := d.Unpack(memory[fenceBytes:fenceBytes+room], packed)
	end := fenceBytes + min(room, Size(packed)+Slack)
	if bytes.Count(memory[:fenceBytes], []byte{fill}) != fenceBytes || bytes.Count(memory[end:], []byte{fill}) != len(memory)-end {
		t.Fatalf("unpacking %x wrote outside its room of %d", packed, room)
	}
	return memory[fenceBytes : fenceBytes+size]
}

// roundTrip reports whether text was packed, and fails unless it then comes back.
func roundTrip(t *testing.T, e *Encoder, text []byte) bool {
	t.Helper()
	const before = "kept"
	dst, ok := e.Pack([]byte(before), text)
	packed, kept := bytes.CutPrefix(dst, []byte(before))
	if !kept || ok != (len(packed) > 0) || ok && (len(packed) >= len(text) || Size(packed) != len(text)) {
		t.Fatalf("packing %d bytes gave %t and %.40q", len(text), ok, dst)
	}
	if !ok {
		return false
	}
	unexpanded, _ := parse(e.Stored())
	for _, d := range []*Dictionary{e.Dictionary, unexpanded} {
		if got := unpackFenced(t, d, packed, len(text)+Slack, 0xA5); !bytes.Equal(got, text) {
			t.Fatalf("%d bytes, %.60q, come back as %d, %.60q", len(text), text, len(got), got)
		}
	}
	if got := unpackFenced(t, e.Dictionary, packed, len(text)+Slack-1, 0xA5); len(got) > 0 {
		t.Fatalf("%d bytes were unpacked with too little slack", len(text))
	}
	return true
}

func repeating(unit []byte, size int) []byte { return bytes.Repeat(unit, size/len(unit)+1)[:size] }

func TestStringsOfEveryShapeAndSizeComeBack(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		e, random := trained(1000, dense), seeded(2)
		var sizes []int
		for _, limit := range []int{3, 8, Slack, 64, 128, 160, groupBytes, 512, maxDistance, MaxBytes} {
			sizes = append(sizes, limit-3, limit-2, limit-1, limit, limit+1, limit+2, limit+minRepeat)
		}
		for _, size := range sizes {
			for name, text := range map[string][]byte{
				"text": language.Text(seeded(uint64(size)), size), "zeros": make([]byte, size), "ones": repeating([]byte{0xFF}, size),
			} {
				if packed := roundTrip(t, e, text); size >= 60 && packed != (size <= MaxBytes) {
					t.Errorf("%d bytes of %s: packed is %t", size, name, packed)
				}
			}
			if roundTrip(t, e, texttest.Noise(random, size)) {
				t.Errorf("%d bytes of noise were packed", size)
			}
		}
	})
}

func TestRepeatsAtEveryDistanceComeBack(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		e, random := trained(1000, dense), seeded(3)
		for distance := 1; distance <= maxDistance+2; distance++ {
			unit := slices.Concat(texttest.Noise(random, min(distance, 40)), language.Text(random, max(distance-40, 0)))
			roundTrip(t, e, repeating(unit, distance+random.IntN(70)))
			if !roundTrip(t, e, repeating(unit, distance+600+random.IntN(70))) {
				t.Errorf("a repeat at distance %d was not packed", distance)
			}
		}
	})
}

func TestMixedStringsComeBackWithDictionariesOfEverySize(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		for _, symbols := range []int{0, 1, 300, maxSymbols} {
			random, words, packed := seeded(4), texttest.New(2, 1+symbols/2), 0
			e := newEncoder(train(Sample(words.Texts(random)), symbols, dense)).Clone()
			if want := min(symbols+256, maxSymbols); e.symbols() > want || symbols > 1 && e.symbols() != want {
				t.Errorf("it has %d symbols, with room for %d", e.symbols(), want)
			}
			for range 400 {
				text := words.Text(random, 1+random.IntN(50))
				for range random.IntN(12) {
					size := 1 + random.IntN(2<<random.IntN(9))
					pieces := [][]byte{words.Text(random, size), texttest.Noise(random, size%9), make([]byte, size), repeating(text[random.IntN(len(text)):], size)}
					text = append(text, pieces[random.IntN(len(pieces))]...)
				}
				if roundTrip(t, e, text) {
					packed++
				}
			}
			if packed < 100 {
				t.Errorf("with %d symbols, only %d strings were packed", symbols, packed)
			}
		}
	})
}

func TestTextShrinksAndMoreSoIfDense(t *testing.T) {
	random := seeded(5)
	var texts [][]byte
	for range 300 {
		texts = append(texts, language.Text(random, 100))
	}
	plain, dense := try(trained(2000, false).Dictionary, texts, 1).ratio, try(trained(2000, true).Dictionary, texts, 1).ratio
	if plain > 0.35 || dense > 0.85*plain {
		t.Errorf("a plain dictionary leaves %.2f, and a dense one %.2f", plain, dense)
	}
}

func TestEveryCodeSurvivesTheDenseFormHoweverUnevenItsClassesAre(t *testing.T) {
	var even, steep [classes]int
	for class := range steep {
		steep[class] = 1 << (class / 2 % 25)
	}
	codes := make([]uint16, 1<<16)
	for i, code := range seeded(6).Perm(len(codes)) {
		codes[i] = uint16(code)
	}
	for _, counts := range [][classes]int{even, steep, {7: 1 << 24}} {
		c := newDenseCode(huffmanLengths(counts))
		if c == nil {
			t.Fatalf("%v gives no complete code", counts)
		}
		written := c.append(nil, codes)
		var got []uint16
		for bit := 0; bit < 8*len(written); {
			var plain []byte
			plain, bit = c.read(new([groupBytes]byte), written, bit)
			for pair := range slices.Chunk(plain, 2) {
				got = append(got, uint16(pair[0])|uint16(pair[1])<<8)
			}
		}
		if len(got) < len(codes) || !slices.Equal(got[:len(codes)], codes) {
			t.Errorf("with %v the codes change", counts)
		}
	}
}
