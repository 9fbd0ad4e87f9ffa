// Package manifest is the one file that says what a store is made of.
//
// It is never appended to. Each change writes all of it under another name and
// renames that into place, so it has no tail to tear and no older state inside
// it, and Open reads it in one go.
//
//	magic, 8 bytes | version u32 | encrypted u32 | identity, 16 | key check, 16 | XXH3 of these, u64
//	sealed(state)
package manifest

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/wire"
)

// The manifest's name, and the name of its successor while that is written.
const (
	Name     = files.ManifestName
	NextName = "drey.manifest.next"
)

// FormatVersion is the version of the whole store's format. Every earlier one is
// read too, and its manifest is replaced by one of this version at the first change.
const FormatVersion = 2

// ErrWrongKey means that the manifest is intact, and the key does not open it.
var ErrWrongKey = errors.New("drey: wrong encryption key")

const (
	magic = "\x89DREY\r\n\x1a"

	versionAt     = len(magic)
	encryptedAt   = versionAt + 4
	identityAt    = encryptedAt + 4
	keyCheckAt    = identityAt + len(seal.ID{})
	checksumAt    = keyCheckAt + keyCheckBytes
	headerBytes   = checksumAt + 8
	keyCheckBytes = 16
)

func encode(userKey []byte, state *State) []byte {
	id := seal.NewID()
	data := make([]byte, headerBytes, headerBytes+len(state.Tree)+len(state.Carried)+1024)
	copy(data, magic)
	binary.LittleEndian.PutUint32(data[versionAt:], FormatVersion)
	copy(data[identityAt:], id[:])
	if userKey != nil {
		data[encryptedAt] = 1
		copy(data[keyCheckAt:], keyCheck(userKey, id))
	}
	binary.LittleEndian.PutUint64(data[checksumAt:], xxh3.Hash(data[:checksumAt]))
	sealer := seal.New(userKey, id)
	return sealer.Seal(state.append(data), headerBytes, int64(headerBytes))
}

func keyCheck(userKey []byte, id seal.ID) []byte {
	return seal.Derive(userKey, id, "drey key check")[:keyCheckBytes]
}

// headerIntact reports whether data starts with a manifest's header. Every later
// version keeps the header, so damage is not taken for one.
func headerIntact(data []byte) bool {
	return len(data) >= headerBytes && bytes.HasPrefix(data, []byte(magic)) &&
		binary.LittleEndian.Uint64(data[checksumAt:]) == xxh3.Hash(data[:checksumAt])
}

func identityOf(header []byte) seal.ID { return seal.ID(header[identityAt:keyCheckAt]) }

func decode(path string, data, userKey []byte) (*State, error) {
	if !headerIntact(data) {
		return nil, seal.Corruptf(path, "the header is cut short or fails its checksum")
	}
	version := binary.LittleEndian.Uint32(data[versionAt:])
	if version == 0 || version > FormatVersion {
		return nil, fmt.Errorf("%w: %s has version %d and this program reads up to version %d; use a newer Drey", wire.ErrVersion, path, version, FormatVersion)
	}
	id := identityOf(data)
	switch encrypted := data[encryptedAt] != 0; {
	case encrypted && userKey == nil:
		return nil, fmt.Errorf("%w: %s is encrypted and no key was given", ErrWrongKey, path)
	case !encrypted && userKey != nil:
		return nil, fmt.Errorf("%w: %s is not encrypted; open it without a key", ErrWrongKey, path)
	case encrypted && subtle.ConstantTimeCompare(data[keyCheckAt:checksumAt], keyCheck(userKey, id)) == 0:
		return nil, fmt.Errorf("%w: %s was encrypted with another key", ErrWrongKey, path)
	}
	sealer := seal.New(userKey, id)
	body, ok := sealer.Open(data[headerBytes:], int64(headerBytes))
	if !ok {
		return nil, seal.Corruptf(path, "it is cut short or fails its checksum")
	}
	state, ok := decodeState(body, version)
	if !ok || (state.DataKey == nil) != (userKey == nil) {
		return nil, seal.Corruptf(path, "it is malformed")
	}
	return state, nil
}
