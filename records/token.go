package records

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/dreydb/drey"
)

// A token is the key of a page's last row and a checksum, in base 64. The checksum
// catches accidents. Anyone can make one, so safety comes from only narrowing the query.

var tokenEncoding = base64.RawURLEncoding.Strict()

const maxTokenBytes = 2*maxKeyBytes + crc32.Size

func errLimit(limit int) error {
	return fmt.Errorf("records: the limit of a page must be at least 1, and is %d", limit)
}

func (s *selection[V]) tokenAfter(place []byte) string {
	token := append(make([]byte, 0, len(place)+crc32.Size), place...)
	return tokenEncoding.EncodeToString(binary.BigEndian.AppendUint32(token, s.checksum(place)))
}

// resume narrows the selection to what comes after a token.
func (s *selection[V]) resume(token string) error {
	if token == "" {
		return nil
	}
	if len(token) > tokenEncoding.EncodedLen(maxTokenBytes) {
		return ErrToken
	}
	decoded, err := tokenEncoding.DecodeString(token)
	size := len(decoded) - crc32.Size
	if err != nil || size <= 0 || binary.BigEndian.Uint32(decoded[size:]) != s.checksum(decoded[:size]) {
		return ErrToken
	}
	if place := decoded[:size]; s.backward {
		s.narrow(drey.Range{End: place})
	} else {
		s.narrow(drey.Range{Start: append(place, 0)})
	}
	return nil
}

// checksum covers a place, and the order that it is a place in.
func (s *selection[V]) checksum(place []byte) uint32 {
	var seed uint32
	if s.index != nil {
		seed = s.index.tokenSeed
	} else if s.table != nil {
		seed = s.table.tokenSeed
	}
	if s.backward {
		seed = ^seed
	}
	return crc32.Update(seed, crc32.IEEETable, place)
}

// tokenSeed tells a table's tokens, or those of one of its indexes, from any other's.
func tokenSeed(table string, index definition) uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %q %s %t %d", table, index.Name, index.Key, index.Unique, index.Version))
}
