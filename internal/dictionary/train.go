package dictionary

import (
	"crypto/rand"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// A Sample yields strings drawn at random, and other ones each time that it is used.
// Each is valid until the next.
type Sample iter.Seq[[]byte]

// upTo yields strings that can be packed, until it has seen so many bytes.
func (s Sample) upTo(bytes int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for text := range s {
			if len(text) >= MinBytes && len(text) <= MaxBytes && !yield(text) {
				return
			}
			bytes -= max(len(text), 1)
			if bytes <= 0 {
				return
			}
		}
	}
}

// Training reads about so many bytes for each symbol, and holds so many.
const (
	sampleBytesPerSymbol   = 128
	trainingBytesPerSymbol = 256
)

// A trainer learns symbols in one pass. It parses each string with the symbols so
// far, and joins two neighbours once it has seen them together often enough.
type trainer struct {
	parser parser
	pairs  [][2]uint16
	// tallies counts neighbours. Of two pairs with one hash it keeps the commoner.
	tallies []tally
	// enough is the count that earns a symbol.
	enough uint8
}

type tally struct {
	pair  [2]uint16
	count uint8
}

// train returns an expanded dictionary of at most so many symbols, besides one for
// each byte. A dense one takes longer to learn and to use, and packs tighter.
func train(sample Sample, symbols int, dense bool) *Dictionary {
	symbols = min(symbols+256, maxSymbols)
	t := &trainer{
		parser: parser{symbols: newMatcher(spellings{}, symbols), thorough: dense},
		pairs:  make([][2]uint16, 0, symbols), tallies: make([]tally, 1<<bits.Len(uint(8*symbols-1))), enough: 2,
	}
	for b := range 256 {
		t.addSymbol([2]uint16{singleByte, uint16(b)}, []byte{byte(b)})
	}
	budget := (symbols - 256) * sampleBytesPerSymbol
	if dense {
		t.enough, budget = 3, 2*budget
	}
	for text := range sample.upTo(budget) {
		t.learn(t.parser.parse(text))
		if len(t.pairs) == symbols {
			break
		}
	}
	t.tallies = nil
	return t.finish(sample, dense, budget/4)
}

func (t *trainer) addSymbol(pair [2]uint16, text []byte) uint16 {
	symbol := uint16(len(t.pairs))
	t.pairs = append(t.pairs, pair)
	t.parser.symbols.add(text)
	t.parser.symbols.index(symbol)
	return symbol
}

func (t *trainer) learn(codes []uint16) {
	m := t.parser.symbols
	for i := 1; i < len(codes) && len(t.pairs) < cap(t.pairs); i++ {
		pair := [2]uint16{codes[i-1], codes[i]}
		if pair[0]|pair[1] >= repeatFlag || len(m.of(pair[0]))+len(m.of(pair[1])) > maxSymbolBytes || !t.count(pair) {
			continue
		}
		var joined [Slack]byte
		size := copy(joined[:], m.of(pair[0]))
		size += copy(joined[size:], m.of(pair[1]))
		symbol, known := m.longest(&joined, size-1, size)
		if known != size {
			symbol = t.addSymbol(pair, joined[:size])
		}
		codes[i] = symbol
	}
}

// count notes a pair, and reports whether that was enough.
func (t *trainer) count(pair [2]uint16) bool {
	slot := &t.tallies[int(mix(0, uint64(pair[0])<<16|uint64(pair[1]))>>40)%len(t.tallies)]
	switch {
	case slot.pair == pair:
		slot.count++
	case slot.count > 1:
		slot.count--
		return false
	default:
		*slot = tally{pair, 1}
	}
	if slot.count < t.enough {
		return false
	}
	slot.count = 0
	return true
}

// finish numbers the symbols by how often they are used in so many more bytes.
func (t *trainer) finish(sample Sample, dense bool, bytes int) *Dictionary {
	uses, order := make([]int32, len(t.pairs)), make([]uint16, len(t.pairs))
	for code := range t.codesIn(sample, bytes) {
		if code < repeatFlag {
			uses[code]++
		}
	}
	for i := range order {
		order[i] = uint16(i)
	}
	slices.SortStableFunc(order, func(a, b uint16) int { return int(uses[b] - uses[a]) })
	renumbered := make([]uint16, len(order))
	for rank, symbol := range order {
		renumbered[symbol] = uint16(rank)
	}

	stored := make([]byte, len(ID{})+1, len(ID{})+1+classes+pairBytes*len(order))
	rand.Read(stored[:len(ID{})])
	if dense {
		// Fresh strings show how often the symbols that looked rare are really used.
		var counts [classes]int
		for code := range t.codesIn(sample, bytes/8) {
			if code < repeatFlag {
				code = renumbered[code]
			}
			counts[classOf(code)]++
		}
		lengths := huffmanLengths(counts)
		stored[len(ID{})] = 1
		stored = append(stored, lengths[:]...)
	}
	for _, symbol := range order {
		pair := t.pairs[symbol]
		if pair[0] != singleByte {
			pair = [2]uint16{renumbered[pair[0]], renumbered[pair[1]]}
		}
		stored = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(stored, pair[0]), pair[1])
	}
	d, _ := parse(stored) // both accept all that is written above
	d.expand()
	return d
}

func (t *trainer) codesIn(sample Sample, bytes int) iter.Seq[uint16] {
	return func(yield func(uint16) bool) {
		for text := range sample.upTo(bytes) {
			for _, code := range t.parser.parse(text) {
				if !yield(code) {
					return
				}
			}
		}
	}
}
