package drey_test

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
)

func TestEncryptionLeavesNoPlaintextInAnyFile(t *testing.T) {
	// The plain store shows that the search would find them.
	for _, key := range [][]byte{nil, storetest.SecretKey} {
		s := storetest.Tiny(t, drey.Options{EncryptionKey: key})
		found := map[string]bool{}
		secrets := []string{"secret-bucket", "secret-key", "secret-value", "secret-large", "secret-bound"}
		search := func() {
			for _, secret := range secrets {
				found[secret] = found[secret] || s.FilesContain(secret)
			}
			storetest.WantEqual(t, "the key is in a file", s.FilesContain(string(storetest.SecretKey)), false)
		}
		for _, spilled := range []bool{false, true} {
			s.MustUpdate(func(tx drey.Tx) {
				b := storetest.CreatePath(t, tx, "secret-bucket")
				storetest.Must(t, b.DeleteRange(storetest.Between("secret-bound", "t")))
				storetest.Put(t, b, "secret-key=secret-value large="+strings.Repeat("secret-large", 20))
				if spilled {
					s.Spill(tx)
					search()
				}
			})
			search()
		}
		s.MustCompact()
		s.Reopen()
		search()
		for _, secret := range secrets {
			storetest.WantEqual(t, secret+" is in a file", found[secret], key == nil)
		}
	}
}

// Equal stretches of ciphertext would show a nonce that was used twice.
func TestEqualPlaintextNeverGivesEqualCiphertext(t *testing.T) {
	const stretch = 64
	s := storetest.Tiny(t, drey.Options{EncryptionKey: storetest.SecretKey, NoSync: true})
	type place struct {
		path   string
		offset int
	}
	seen := map[string]place{}
	for range 4 {
		for range 30 {
			storetest.Must(t, s.Put([]byte("key"), make([]byte, 300)))
		}
		for _, path := range s.Paths("") {
			data := s.ReadFile(path)
			for offset := 0; offset+stretch <= len(data); offset++ {
				text, here := string(data[offset:offset+stretch]), place{path, offset}
				if strings.Count(text, "\x00") > stretch/4 { // padding
					continue
				}
				if earlier, ok := seen[text]; ok && earlier != here {
					t.Fatalf("%v repeats %v", here, earlier)
				}
				seen[text] = here
			}
		}
		s.Reopen()
	}
	storetest.WantAtLeast(t, "stretches compared", len(seen), 10_000)
}

func TestWrongOrMissingKeyIsRefused(t *testing.T) {
	for _, c := range []struct{ created, opened []byte }{{storetest.SecretKey, storetest.OtherKey}, {storetest.SecretKey, nil}, {nil, storetest.SecretKey}} {
		s := storetest.OnDisk(t, drey.Options{EncryptionKey: c.created})
		storetest.Must(t, s.Close())
		before := storetest.Fingerprint(t, s.Dir)
		storetest.WantError(t, storetest.ErrorOf(drey.Open(s.Dir, &drey.Options{EncryptionKey: c.opened})), drey.ErrWrongKey)
		storetest.WantUntouched(t, s.Dir, before)
	}
}

func TestEncryptionKeyIsCopied(t *testing.T) {
	key := bytes.Clone(storetest.SecretKey)
	s := storetest.Tiny(t, drey.Options{EncryptionKey: key})
	clear(key)
	storetest.Put(t, s, "a=1")
	s.Options.EncryptionKey = storetest.SecretKey
	s.Reopen()
	s.WantRows("a=1")
}

func TestRekeyChangesTheKeyAndRewritesNoData(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{EncryptionKey: storetest.SecretKey})
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 10, 5000) })
	storetest.WantError(t, drey.Rekey(s.Dir, storetest.SecretKey, storetest.OtherKey), drey.ErrLocked)
	storetest.Must(t, s.Close())
	before := storetest.Fingerprint(t, s.Dir)
	storetest.WantAllErrors(t, []error{drey.Rekey(s.Dir, storetest.OtherKey, storetest.SecretKey), drey.Rekey(s.Dir, storetest.SecretKey, nil), drey.Rekey(s.Dir, nil, storetest.OtherKey)}, drey.ErrWrongKey)
	storetest.WantUntouched(t, s.Dir, before)

	storetest.Must(t, drey.Rekey(s.Dir, storetest.SecretKey, storetest.OtherKey))
	path := filepath.Join(s.Dir, manifest.Name)
	before[path] = storetest.Fingerprint(t, s.Dir)[path]
	storetest.WantUntouched(t, s.Dir, before)
	storetest.WantError(t, storetest.ErrorOf(s.OpenWith(s.Options)), drey.ErrWrongKey)
	s.Options.EncryptionKey = storetest.OtherKey
	s.Open()
	s.WantNumbered(10, 5000)
}

func TestRekeyNeedsAnEncryptedStore(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	storetest.Must(t, s.Close())
	storetest.WantError(t, drey.Rekey(s.Dir, storetest.SecretKey, storetest.OtherKey), drey.ErrWrongKey)
	err := drey.Rekey(filepath.Join(s.Dir, "missing"), storetest.SecretKey, storetest.OtherKey)
	storetest.WantEqual(t, "a missing store is reported", errors.Is(err, fs.ErrNotExist), true)
}
