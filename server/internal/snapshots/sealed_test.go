package snapshots

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/seal"
)

func readState(s *Store, id string) ([]byte, error) {
	described, stream, err := s.Open(id)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(io.LimitReader(stream, described.Size)) // as Raft does
}

// store writes a snapshot of a state that begins with the word "state".
func store(t *testing.T, s *Store, size int) (id string, state []byte) {
	state = bytes.Repeat([]byte("state"), size)[:size]
	sink := begin(t, s, uint64(size))
	for part := range slices.Chunk(state[len("state"):], 50_000) {
		_, err := sink.Write(part)
		must(t, err)
	}
	must(t, sink.Close())
	return sink.ID(), state
}

func TestEncryptedStateOfAnySizeComesBack(t *testing.T) {
	dir := t.TempDir()
	s := openWith(t, dir, seal.NewKey())
	for _, size := range []int{5, pieceBytes - 1, pieceBytes, pieceBytes + 1, 3 * pieceBytes} {
		id, want := store(t, s, size)
		if got, err := readState(s, id); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d (%v)", size, len(got), err)
		}
		stored, err := os.ReadFile(filepath.Join(dir, folderName, id, stateName))
		if must(t, err); bytes.Contains(stored, []byte("state")) {
			t.Errorf("the file of %d bytes shows them", size)
		}
	}
}

func TestAlteredEncryptedSnapshotIsRefusedBeforeAnyOfItIsRead(t *testing.T) {
	const sealedBytes = pieceBytes + 16
	dir, key := t.TempDir(), seal.NewKey()
	s := openWith(t, dir, key)
	id, _ := store(t, s, 2*pieceBytes+10)
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(with), 1) }
	}
	for name, c := range map[string]struct {
		file  string
		alter func([]byte) []byte
	}{
		"a flipped bit":   {stateName, func(b []byte) []byte { b[len(b)-20] ^= 1; return b }},
		"no last piece":   {stateName, func(b []byte) []byte { return b[:2*sealedBytes] }},
		"nothing":         {stateName, func([]byte) []byte { return nil }},
		"more at the end": {stateName, func(b []byte) []byte { return append(b, 0) }},
		"swapped pieces": {stateName, func(b []byte) []byte {
			return slices.Concat(b[sealedBytes:2*sealedBytes], b[:sealedBytes], b[2*sealedBytes:])
		}},
		"another size":   {metaName, replace(`"Size":1`, `"Size":`)},
		"another term":   {metaName, replace(`"Term":2`, `"Term":3`)},
		"another member": {metaName, replace(`"here"`, `"there"`)},
		"no seal":        {metaName, replace(`"Seal"`, `"Other"`)},
	} {
		path := filepath.Join(dir, folderName, id, c.file)
		original, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, c.alter(bytes.Clone(original)), 0o600))
		if _, stream, err := s.Open(id); err == nil {
			t.Errorf("a snapshot with %s was opened", name)
			stream.Close()
		}
		must(t, os.WriteFile(path, original, 0o600))
	}
	for _, other := range [][]byte{nil, seal.NewKey(), key} {
		if _, err := readState(openWith(t, dir, other), id); (err == nil) != bytes.Equal(other, key) {
			t.Errorf("the key %x gave %v", other, err)
		}
	}
}
