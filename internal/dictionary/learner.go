package dictionary

import (
	"bytes"
	"math"
	"slices"
	"sync"
)

// Learner chooses the dictionary for new files. It prefers one that is already in
// use: files that share a dictionary share its memory, and merge without being
// packed again. So it trains another only now and then, or when the data changes,
// and takes that only if it is clearly better. It is safe for concurrent use.
type Learner struct {
	dense   bool
	symbols int

	// mu lets one choice at a time have the memory to train.
	mu   sync.Mutex
	last verdict
}

// A verdict is what the last training showed: that no dictionary was much better
// than this one, or than none, for data that packed so.
type verdict struct {
	id        ID
	ratio     float64
	fileBytes int64
	// since is the bytes that have been packed on the strength of it.
	since int64
}

// NewLearner returns a learner whose training takes about memoryBytes at most.
func NewLearner(dense bool, memoryBytes int64) *Learner {
	const minSymbols = 256
	return &Learner{dense: dense, symbols: int(min(max(memoryBytes/trainingBytesPerSymbol, minSymbols), maxSymbols))}
}

// A Task is the strings that a dictionary is wanted for.
type Task struct {
	Sample Sample
	// Bytes is the size of them all, and FileBytes of those in one file.
	Bytes, FileBytes int64
	// Known is a few dictionaries that are in use.
	Known []*Dictionary
	// Kept, if not nil, has packed nearly all of the strings already. Any other would
	// have to pack them again, so it is taken untried if it is of the right kind and size.
	Kept *Dictionary
	// Filled is the share of the cache that the dictionaries in use would take.
	Filled float64
	// Guess quickly says what share of some bytes would be left after compression.
	Guess func([]byte) float64
}

// Copies is how many times a file holds its dictionary.
const Copies = 2

const (
	// bytesPerSymbol of a file pay for storing a symbol.
	bytesPerSymbol = 512
	// A verdict stands for so many bytes, while they pack within so much of its ratio.
	verdictBytes, verdictDrift = 256 << 20, 0.2
	// noiseGuess is the guess from which on nothing is tried.
	noiseGuess = 0.93
)

// A candidate is an encoder, or nil for none, with how it did on some strings.
type candidate struct {
	encoder *Encoder
	// ratio is the share of the bytes that was left. cost adds the dictionary's copies.
	ratio, cost float64
}

// Choose returns the encoder to use, or nil if none would pay.
func (l *Learner) Choose(task Task) *Encoder {
	symbols := int(min(task.FileBytes/bytesPerSymbol, int64(l.symbols)))
	if d := task.Kept; d != nil && l.suits(d, task.FileBytes) && 2*d.symbols() >= symbols {
		return newEncoder(d)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var probe [][]byte
	for text := range task.Sample.upTo(int(min(task.Bytes/4, int64(8*l.symbols)))) {
		probe = append(probe, bytes.Clone(text))
	}
	if len(probe) == 0 {
		return nil
	}
	guess := task.Guess(slices.Concat(probe...))
	if guess >= noiseGuess {
		return nil
	}
	best := candidate{ratio: guess, cost: 1 - 1.0/16}
	for _, d := range task.Known {
		if l.suits(d, task.FileBytes) {
			best = better(best, try(d, probe, task.FileBytes), 1)
		}
	}
	if l.last.stands(best, task.FileBytes) {
		l.last.since += task.Bytes
		return best.encoder
	}
	bar := barForAnother(0)
	if best.encoder != nil {
		bar = barForAnother(task.Filled)
	}
	trained := train(task.Sample, symbols, l.dense)
	best = better(best, try(trained, probe, task.FileBytes), bar)
	// Training for a small file is cheap, and says little of large ones.
	if 4*task.FileBytes >= l.last.fileBytes {
		l.last = verdict{id: best.id(), ratio: best.ratio, fileBytes: task.FileBytes}
	}
	return best.encoder
}

// barForAnother returns the share of what a known dictionary would leave that a new one
// must get under. It falls as the cache fills, since one that finds no room is slow to read.
func barForAnother(filled float64) float64 {
	switch {
	case filled > 0.75:
		return 0.5
	case filled > 0.5:
		return 0.8
	}
	return 0.96
}

// suits reports whether d is of the learner's kind, and not too large for a file.
func (l *Learner) suits(d *Dictionary, fileBytes int64) bool {
	return (d.dense != nil) == l.dense && int64(Copies*len(d.stored)) < fileBytes/4
}

func (v verdict) stands(c candidate, fileBytes int64) bool {
	return c.id() == v.id && math.Abs(c.ratio-v.ratio) < verdictDrift*v.ratio && fileBytes < 2*v.fileBytes && v.since < verdictBytes
}

func (c candidate) id() ID {
	if c.encoder == nil {
		return ID{}
	}
	return c.encoder.ID
}

func better(held, other candidate, bar float64) candidate {
	if other.encoder != nil && other.cost < bar*held.cost {
		return other
	}
	return held
}

func try(d *Dictionary, probe [][]byte, fileBytes int64) candidate {
	e := newEncoder(d)
	if e == nil {
		return candidate{}
	}
	var buf []byte
	var before, after int
	for _, text := range probe {
		packed, ok := e.Pack(buf[:0], text)
		buf = packed
		if !ok {
			packed = text
		}
		before, after = before+len(text), after+len(packed)
	}
	ratio := float64(after) / float64(before)
	return candidate{encoder: e, ratio: ratio, cost: ratio + float64(Copies*len(d.stored))/float64(max(fileBytes, 1))}
}
