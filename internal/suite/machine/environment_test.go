package machine

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestEncryptionIsRefusedWhereOnlyApprovedCryptographyMayRun(t *testing.T) {
	inOwnProcess(t, func() {
		dir, encrypted := filepath.Join(t.TempDir(), "store"), &drey.Options{EncryptionKey: storetest.SecretKey}
		for _, err := range []error{
			storetest.ErrorOf(drey.Open(dir, encrypted)),
			storetest.ErrorOf(drey.Salvage(t.Context(), dir, dir+"2", encrypted)),
			drey.Rekey(dir, storetest.SecretKey, storetest.OtherKey),
		} {
			storetest.WantMention(t, err, "fips140=only")
		}
		storetest.WantError(t, storetest.ErrorOf(os.Stat(dir)), os.ErrNotExist)
		storetest.Put(t, storetest.In(t, dir, drey.Options{}), "plain=works")
	}, "GODEBUG=fips140=only")
}

// lenders return lent bytes of the key "key", in each way that there is.
var lenders = map[string]func(drey.Tx) []byte{
	"Get":    func(tx drey.Tx) []byte { value, _ := tx.Get([]byte("key")); return value },
	"Key":    func(tx drey.Tx) []byte { c := tx.Cursor(storetest.All); c.First(); return c.Key() },
	"Value":  func(tx drey.Tx) []byte { c := tx.Cursor(storetest.All); c.First(); return c.Value() },
	"Bucket": func(tx drey.Tx) []byte { c := tx.Buckets(); c.First(); return c.Key() },
	"Scan": func(tx drey.Tx) (last []byte) {
		for _, last = range tx.Scan(storetest.All) {
			continue
		}
		return last
	},
	"Keys": func(tx drey.Tx) (last []byte) {
		for last = range tx.Keys(storetest.All) {
			continue
		}
		return last
	},
}

const misuse = "lent were written to, or used after it ended"

func checkedStore(t *testing.T) *storetest.Store {
	t.Setenv("DREY_CHECK_BYTES", "1")
	s := storetest.OnDisk(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, tx, "key=value")
		storetest.Need(tx.CreateBucket("child"))(t)
	})
	return s
}

func TestMisusedBytesFailTheTransactionAtOnce(t *testing.T) {
	inOwnProcess(t, func() {
		s := checkedStore(t)
		for range 2 { // in memory, and then in a table
			for name, lend := range lenders {
				for _, run := range []storetest.Transactor{s.View, s.Update, s.Optimistic} {
					var kept []byte
					storetest.WantMention(t, run(func(tx drey.Tx) error {
						kept = lend(tx)
						kept[0] = 'X'
						return errors.New(name + ": the write went through")
					}), misuse)
					storetest.WantMention(t, run(func(drey.Tx) error { return errors.New(name + ": still there: " + string(kept)) }), misuse)
				}
			}
			s.WantRows("key=value")
			s.MustCompact()
		}
	})
}

func TestBytesUsedOutsideAnyTransactionEndTheProgram(t *testing.T) {
	if isChild() {
		var kept []byte
		checkedStore(t).MustView(func(tx drey.Tx) { kept = lenders["Get"](tx) })
		t.Log("it went on, with " + string(kept))
		return
	}
	output, err := runAsChild(t, "TMPDIR="+t.TempDir(), "TMP="+t.TempDir())
	explained := runtime.GOOS == "linux" && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64")
	if err == nil || !strings.Contains(output, "fault") || explained && !strings.Contains(output, misuse) {
		t.Fatalf("the child gave %v, and printed:\n%.2000s", err, output)
	}
}

func TestAnUnreadableSettingIsRefused(t *testing.T) {
	t.Setenv("DREY_CHECK_BYTES", "please")
	storetest.WantMention(t, storetest.ErrorOf(drey.Open(t.TempDir(), nil)), "DREY_CHECK_BYTES", "please")
}
