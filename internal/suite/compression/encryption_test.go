package compression

import (
	"bytes"
	"path"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

var secrets = texttest.New(2, 4)

// everyWrite returns all that a store writes as it spills, flushes, merges and
// converts packed tables, those that it soon removes included.
func everyWrite(t *testing.T, key []byte) (writes []faulty.Op) {
	disk := faulty.New(faulty.Options{})
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Write {
			op.Data = bytes.Clone(op.Data)
			writes = append(writes, op)
		}
		return nil
	})
	s := storetest.On(t, disk, drey.Options{EncryptionKey: key}, enginetest.Tiny)
	for _, setting := range compressing {
		s.Options.Compression = setting
		s.Reopen()
		for _, rows := range []int{200, 20, 20} {
			s.MustUpdate(func(tx drey.Tx) {
				for i := range rows {
					value := strings.Repeat(secrets[i%len(secrets)], 5+i%20/19*30)
					storetest.Must(t, tx.Put(append([]byte(secrets[0]), storetest.Numbered(i)...), []byte(value)))
				}
			})
		}
		s.MustCompact()
	}
	storetest.Must(t, s.Close())
	disk.SetHook(nil)
	return writes
}

// hasDictionary looks for the symbols that every dictionary has for single bytes.
func hasDictionary(data []byte) bool {
	return bytes.Contains(data, []byte("\xff\xff\xf0\x00\xff\xff\xf1\x00\xff\xff\xf2\x00"))
}

func TestEncryptionHidesPackedRowsAndTheirDictionaries(t *testing.T) {
	// The plain store shows that the search would find them.
	for _, key := range [][]byte{nil, storetest.SecretKey} {
		var dictionary, words bool
		for _, write := range everyWrite(t, key) {
			dictionary = dictionary || hasDictionary(write.Data)
			for _, word := range secrets {
				words = words || bytes.Contains(write.Data, []byte(word))
			}
		}
		storetest.WantEqual(t, "a dictionary was written", dictionary, key == nil)
		storetest.WantEqual(t, "a word was written", words, key == nil)
	}
}

// A nonce is an offset in a file with a key of its own. So none repeats if no file is
// written over, and no two share a key. Tables start with equal dictionaries, and
// have a second copy, so a shared key or nonce would show as equal ciphertext.
func TestNoNonceIsUsedTwiceInPackedFiles(t *testing.T) {
	const stretch = 16
	ends, seen := map[string]int64{}, map[[stretch]byte]string{}
	for _, write := range everyWrite(t, storetest.SecretKey) {
		if kind := path.Ext(write.Path); kind != ".table" && kind != ".values" {
			continue
		}
		storetest.WantAtLeast(t, "the offset of a write to "+write.Path, write.Offset, ends[write.Path])
		ends[write.Path] = write.Offset + int64(len(write.Data))
		for at := 0; at+stretch <= len(write.Data); at++ {
			text := [stretch]byte(write.Data[at:])
			if earlier, ok := seen[text]; ok {
				t.Fatalf("%s repeats %x, of %s", write.Path, text, earlier)
			}
			seen[text] = write.Path
		}
	}
	storetest.WantAtLeast(t, "files", len(ends), 20)
}
