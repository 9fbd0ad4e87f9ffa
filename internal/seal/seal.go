// Package seal protects the units that files are made of: with a checksum, or,
// in an encrypted store, with AES-256-GCM. Either way a unit is bound to its
// file and its offset, so one that is stale or misplaced fails like one that
// is damaged.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
)

// ErrCorrupt is the root of every error about damaged data.
var ErrCorrupt = errors.New("drey: data is damaged")

// Corruptf reports damage to the file at path.
func Corruptf(path, format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s; restore the store from a backup", ErrCorrupt, path, fmt.Sprintf(format, args...))
}

// ID is the random identity of a file, or of one use of a log segment. A
// counter would not do: counters repeat after a crash, and in copies of a store.
type ID [16]byte

// NewID returns an identity that was never used before.
func NewID() ID {
	var id ID
	rand.Read(id[:])
	return id
}

// KeyBytes is the size of an encryption key.
const KeyBytes = 32

// NewKey returns a random encryption key.
func NewKey() []byte {
	key := make([]byte, KeyBytes)
	rand.Read(key)
	return key
}

// CheckEncryption returns why this process cannot encrypt or decrypt, or nil.
// Nothing here may be given a key unless it can.
func CheckEncryption() error {
	if fips140.Enforced() {
		return errors.New("drey: encryption is not available under GODEBUG=fips140=only, " +
			"which forbids AES-GCM with nonces that the program chooses; use fips140=on")
	}
	return nil
}

// Derive returns a key that serves one purpose in one file.
func Derive(key []byte, id ID, purpose string) []byte {
	return must(hkdf.Key(sha256.New, key, id[:], purpose, KeyBytes))
}

// must is for the constructors that fail only on a wrong key size, or where
// CheckEncryption does.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Sealer seals and opens the units of one file. The offset is the nonce, so
// under one ID no offset may be sealed twice. It is safe for concurrent use.
type Sealer struct {
	salt uint64
	aead cipher.AEAD
}

// New returns the sealer of file id. A nil key means checksums only.
func New(key []byte, id ID) Sealer {
	s := Sealer{salt: binary.LittleEndian.Uint64(id[8:])}
	if key != nil {
		s.aead = must(cipher.NewGCM(must(aes.NewCipher(Derive(key, id, "drey file")))))
	}
	return s
}

const checksumBytes = 8

// Encrypts reports whether sealed bytes differ from plain ones.
func (s *Sealer) Encrypts() bool { return s.aead != nil }

// Overhead returns how many bytes sealing adds.
func (s *Sealer) Overhead() int {
	if s.Encrypts() {
		return s.aead.Overhead()
	}
	return checksumBytes
}

// Bind ties the XXH3 hash of some bytes to this file and their offset in it.
func (s *Sealer) Bind(hash uint64, offset int64) uint64 {
	const odd = 0x9E3779B97F4A7C15 // spreads the offset over all 64 bits
	return hash ^ (s.salt+uint64(offset))*odd
}

// Seal seals buf[start:], which is to be stored at offset, in place, and
// returns buf with the overhead appended.
func (s *Sealer) Seal(buf []byte, start int, offset int64) []byte {
	if s.Encrypts() {
		end := len(buf) + s.aead.Overhead()
		buf = slices.Grow(buf, end+NonceBytes-len(buf))
		return s.aead.Seal(buf[:start], nonce(buf[end:end+NonceBytes], offset), buf[start:], nil)
	}
	return binary.LittleEndian.AppendUint64(buf, s.Bind(xxh3.Hash(buf[start:]), offset))
}

// Open returns the plain bytes of a unit that was stored at offset: part of
// sealed itself, or new memory if the sealer encrypts.
func (s *Sealer) Open(sealed []byte, offset int64) (plain []byte, ok bool) {
	return s.OpenInto(nil, sealed, offset)
}

// OpenInto is Open, but decrypts into buf if that has room, and NonceBytes to spare.
func (s *Sealer) OpenInto(buf, sealed []byte, offset int64) (plain []byte, ok bool) {
	size := len(sealed) - s.Overhead()
	if size < 0 {
		return nil, false
	}
	if s.Encrypts() {
		if len(buf) < size+NonceBytes {
			buf = make([]byte, size+NonceBytes)
		}
		plain, err := s.aead.Open(buf[:0:size], nonce(buf[size:size+NonceBytes], offset), sealed, nil)
		return plain, err == nil
	}
	plain = sealed[:size:size]
	return plain, binary.LittleEndian.Uint64(sealed[size:]) == s.Bind(xxh3.Hash(plain), offset)
}

// NonceBytes is the size of a nonce. One lies just past the bytes that it is for,
// since memory of its own would have to be allocated.
const NonceBytes = 12

func nonce(into []byte, offset int64) []byte {
	binary.LittleEndian.PutUint64(into, uint64(offset))
	binary.LittleEndian.PutUint32(into[8:], 0)
	return into
}
