package bolt_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bolt"
)

func copyOf(t *testing.T, db *bolt.DB) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, db.View(func(tx *bolt.Tx) error {
		n, err := tx.WriteTo(&out)
		expect(t, n, int64(out.Len()))
		expect(t, tx.Size(), n)
		expect(t, n%512, 0)
		return err
	}))
	return out.Bytes()
}

func expectOnly(t *testing.T, folder, want string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	expect(t, fmt.Sprint(entries), want)
}

func TestACopyOpens(t *testing.T) {
	path, scratch := newPath(t), t.TempDir()
	must(t, os.WriteFile(path, copyOf(t, filled(t, "a=1")), 0o600))
	t.Setenv("TMPDIR", scratch)

	db := open(t, path, &bolt.Options{ReadOnly: true})
	expect(t, contents(t, db), "widgets[a=1]")
	must(t, db.Close())
	expectOnly(t, filepath.Dir(path), "[- app.db]")
	expectOnly(t, scratch, "[]")

	db = open(t, path, nil)
	must(t, db.Update(put("b=2")))
	expect(t, contents(t, db), "widgets[a=1 b=2]")
	expectOnly(t, filepath.Dir(path), "[d app.db/]")
}

func TestADamagedCopyIsLeftAlone(t *testing.T) {
	whole, path := copyOf(t, filled(t, "a=1")), newPath(t)
	must(t, os.WriteFile(path, whole[:len(whole)-1], 0o600))
	for _, readOnly := range []bool{false, true} {
		_, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: readOnly})
		expectIs(t, err, bolt.ErrChecksum)
		expectOnly(t, filepath.Dir(path), "[- app.db]")
	}
}

func TestAnInterruptedRestoreCarriesOn(t *testing.T) {
	whole := copyOf(t, filled(t, "from=file"))
	for _, c := range []struct {
		left string
		file []byte // nil if it has gone
		want string
	}{
		{"partial", whole, "widgets[from=file]"},
		{"ready", whole, "widgets[from=file]"},
		{"ready", nil, "widgets[from=folder]"},
		{"ready", []byte{}, "widgets[from=folder]"}, // the program has made sure that a file exists
	} {
		path, left := newPath(t), filled(t, "from=folder")
		folder := left.Path()
		must(t, errors.Join(left.Close(), os.Mkdir(path+".restoring", 0o700)))
		must(t, os.Rename(folder, filepath.Join(path+".restoring", c.left)))
		if c.file != nil {
			must(t, os.WriteFile(path, c.file, 0o600))
		}
		expect(t, contents(t, open(t, path, nil)), c.want)
		expectOnly(t, filepath.Dir(path), "[d app.db/]")
	}
}

func TestCopyFileReplacesACopyThatWasOpened(t *testing.T) {
	db, path := filled(t), newPath(t)
	copyTo := func(path string) error { return db.View(func(tx *bolt.Tx) error { return tx.CopyFile(path, 0o600) }) }
	for _, row := range []string{"a=1", "a=2"} {
		must(t, errors.Join(db.Update(put(row)), copyTo(path)))
		opened := open(t, path, nil)
		expect(t, contents(t, opened), "widgets["+row+"]")
		must(t, opened.Close())
	}
	expectIs(t, copyTo(db.Path()), drey.ErrLocked)
	expectIs(t, copyTo(filepath.Dir(path)), os.ErrNotExist)
}

func TestAnErrorOfTheWriterComesBackAsItIs(t *testing.T) {
	db := filled(t, "a=1")
	reader, broken := io.Pipe()
	reader.CloseWithError(errGiveUp)
	for _, run := range []func(func(*bolt.Tx) error) error{db.View, db.Update} {
		must(t, run(func(tx *bolt.Tx) error { expect(t, tx.Copy(broken), errGiveUp); return nil }))
	}
}

func TestAWritersCopyLacksItsWrites(t *testing.T) {
	db, path := filled(t, "a=1"), newPath(t)
	must(t, db.Update(func(tx *bolt.Tx) error { return errors.Join(put("b=2")(tx), tx.CopyFile(path, 0o600)) }))
	expect(t, contents(t, open(t, path, nil)), "widgets[a=1]")
}

func TestCompactInSmallTransactions(t *testing.T) {
	path, later := newPath(t), time.Now().Add(time.Hour).Truncate(time.Second)
	natively(t, path, func(tx drey.Tx) error {
		b, _ := tx.CreateBucket("widgets")
		inner, _ := b.CreateBucket("inner")
		return errors.Join(b.Put([]byte("a"), []byte("1")), b.Put([]byte("z"), nil), b.Expire([]byte("z"), later),
			inner.Put([]byte("b"), []byte("2")), inner.SetSequence(7))
	})
	dst := open(t, newPath(t), nil)
	must(t, bolt.Compact(dst, open(t, path, nil), 1))
	expect(t, contents(t, dst), "widgets[a=1 inner[b=2] z=]")
	path = dst.Path()
	must(t, dst.Close())
	natively(t, path, func(tx drey.Tx) error {
		b, _ := tx.Bucket("widgets")
		inner, _ := b.Bucket("inner")
		commits, _ := tx.Sequence()
		sequence, _ := inner.Sequence()
		expiry, err := b.Expiry([]byte("z"))
		expect(t, fmt.Sprint(commits > 4, sequence, expiry.Equal(later)), "true 7 true")
		return err
	})
}

func TestRacingOpensOfADamagedCopyAllSaySo(t *testing.T) {
	whole, path := copyOf(t, filled(t, "a=1")), newPath(t)
	must(t, os.WriteFile(path, whole[:len(whole)-1], 0o600))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			_, err := bolt.Open(path, 0o600, nil)
			expectIs(t, err, bolt.ErrChecksum)
		})
	}
	group.Wait()
	kept, err := os.ReadFile(path)
	must(t, err)
	expect(t, string(kept), string(whole[:len(whole)-1]))
}

// The file is what WriteTo wrote in the first release. It never changes.
func TestACopyByTheFirstReleaseOpens(t *testing.T) {
	whole, err := os.ReadFile("testdata/release1.copy")
	must(t, err)
	path := newPath(t)
	for _, spoiled := range [][]byte{whole[:len(whole)-1], append(bytes.Clone(whole), make([]byte, 32)...)} {
		must(t, os.WriteFile(path, spoiled, 0o600))
		_, err := bolt.Open(path, 0o600, nil)
		expectIs(t, err, bolt.ErrChecksum)
	}
	must(t, os.WriteFile(path, whole, 0o600))
	db := open(t, path, nil)
	expect(t, contents(t, db), "empty[] widgets[a=1 inner[b=2] nothing=]")
	must(t, db.View(func(tx *bolt.Tx) error {
		expect(t, fmt.Sprint(tx.ID(), tx.Bucket(widgets).Sequence()), "2 7")
		return nil
	}))
}

func TestACopyOpensWithAHashAppended(t *testing.T) {
	whole, path := copyOf(t, filled(t, "a=1")), newPath(t)
	hash := sha256.Sum256(whole)
	must(t, os.WriteFile(path, append(whole, hash[:]...), 0o600))
	expect(t, found(t, path), "widgets[a=1]")
	expect(t, contents(t, open(t, path, nil)), "widgets[a=1]")
}

func TestEveryCutOrChangeOfACopyIsRefused(t *testing.T) {
	whole := copyOf(t, filled(t, "a=1"))
	store, err := drey.Open("", &drey.Options{InMemory: true})
	must(t, err)
	defer store.Close()
	restore := func(data []byte) error {
		return store.Update(func(tx drey.Tx) error { return tx.Restore(bytes.NewReader(data)) })
	}
	longer := append(bytes.Clone(whole), make([]byte, 64)...)
	for size := range len(longer) + 1 {
		if err := restore(longer[:size]); size == len(whole) || size == len(whole)+sha256.Size {
			must(t, err)
		} else {
			expectIs(t, err, drey.ErrCorrupt)
		}
	}
	for i := range whole {
		whole[i] ^= 1
		expectIs(t, restore(whole), drey.ErrCorrupt)
		whole[i] ^= 1
	}
}
