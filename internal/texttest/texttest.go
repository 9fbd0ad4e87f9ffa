// Package texttest makes up text that a dictionary can learn, for tests at every level.
package texttest

import (
	"iter"
	"math/rand/v2"
)

// A Language is words, some of them much commoner than others.
type Language []string

// New returns so many words, which depend on the seed alone.
func New(seed uint64, words int) Language {
	random, language := rand.New(rand.NewPCG(seed, 1)), make(Language, words)
	for i := range language {
		word := make([]byte, 5+random.IntN(8))
		for j := range word {
			word[j] = 'a' + byte(random.IntN(26))
		}
		language[i] = string(word) + " "
	}
	return language
}

// Text returns just size bytes of words.
func (l Language) Text(random *rand.Rand, size int) []byte {
	text := make([]byte, 0, size+16)
	for len(text) < size {
		text = append(text, l[random.IntN(1+random.IntN(len(l)))]...)
	}
	return text[:size]
}

// Texts yields texts of up to 200 bytes without end.
func (l Language) Texts(random *rand.Rand) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for yield(l.Text(random, 20+random.IntN(181))) {
		}
	}
}

// Noise returns bytes that nothing can shrink.
func Noise(random *rand.Rand, size int) []byte {
	noise := make([]byte, size)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return noise
}
