// Package keyset finds the keys that an import gives twice, in a fixed amount of memory.
//
// The store that is imported into cannot tell, since it may have had a key before. Nor
// can it hold the list, which would then be part of its history.
package keyset

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

const (
	heldKeys  = 100_000 // about 3 MiB
	partCount = 32
)

// A digest stands for a key of any length, with its bucket. It is salted, so no file can
// be written to make two of them equal, or to put them all in one part.
type digest [16]byte

type entry struct {
	digest digest
	line   int64
	key    []byte
}

// Set is the keys so far, each with its line. It holds the first in memory, and deals out
// the rest to files by their digests, so that equal keys meet. Each file is then read
// into a set of its own.
type Set struct {
	dir     string
	salted  []byte // the salt, with room for a key after it
	held    map[digest]int64
	maxHeld int
	depth   int // which byte of a digest chooses its part
	parts   [partCount]*spool
}

// New returns an empty set, which keeps any temporary files in dir.
func New(dir string) *Set {
	return &Set{dir: dir, salted: []byte(rand.Text()), held: map[digest]int64{}, maxHeld: heldKeys}
}

type repeatError struct {
	key           string // quoted
	line, earlier int64
}

func (e *repeatError) Error() string {
	return fmt.Sprintf("the key %s is repeated: line %d has it already", e.key, e.earlier)
}

// Add notes that line, which is at least 1, has a key of the bucket at path. It fails if
// that repeats one of the first keys. Any other repeat is left for [Set.Finish].
func (s *Set) Add(path []string, key []byte, line int64) error {
	text := binary.AppendUvarint(s.salted, uint64(len(path)))
	for _, name := range path {
		text = append(binary.AppendUvarint(text, uint64(len(name))), name...)
	}
	text = append(text, key...)
	s.salted = text[:len(s.salted)]
	sum := sha256.Sum256(text)
	return s.add(entry{digest(sum[:]), line, key})
}

func (s *Set) add(e entry) (err error) {
	if earlier := s.held[e.digest]; earlier > 0 {
		return &repeatError{escape.Quote(e.key), e.line, earlier}
	}
	if len(s.held) < s.maxHeld {
		s.held[e.digest] = e.line
		return nil
	}
	part := &s.parts[e.digest[s.depth]%partCount]
	if *part == nil {
		*part, err = newSpool(s.dir)
	}
	if err == nil {
		err = (*part).write(e)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the list of keys: %w", err)
	}
	return nil
}

// Finish fails, with a line, if any key was repeated. Nothing may be added after it.
func (s *Set) Finish(ctx context.Context) error {
	err := s.searchParts(ctx)
	if repeat, ok := errors.AsType[*repeatError](err); ok {
		return fmt.Errorf("line %d: %w", repeat.line, err)
	}
	return err
}

// searchParts returns the repeat with the lowest line that it finds.
func (s *Set) searchParts(ctx context.Context) error {
	var first *repeatError
	for _, part := range s.parts {
		if part == nil {
			continue
		}
		err := s.search(ctx, part)
		if repeat, ok := errors.AsType[*repeatError](err); !ok && err != nil {
			return err
		} else if ok && (first == nil || repeat.line < first.line) {
			first = repeat
		}
	}
	if first == nil {
		return nil
	}
	return first
}

// search takes over the set's memory, which is of no use once all its keys have been added.
func (s *Set) search(ctx context.Context, part *spool) error {
	clear(s.held)
	inner := Set{dir: s.dir, held: s.held, maxHeld: s.maxHeld, depth: s.depth + 1}
	defer inner.Close()
	if err := part.drain(ctx, inner.add); err != nil {
		return err
	}
	return inner.searchParts(ctx)
}

// Close removes the set's files.
func (s *Set) Close() {
	for _, part := range s.parts {
		if part != nil {
			part.close()
		}
	}
}
