package damage

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// unchecked lets a slip through, as it would in production.
func unchecked(c *engine.Config) { c.CheckBytes = false }

// slips each write to bytes that the key "balance" has lent.
var slips = map[string]func(tx drey.Tx){
	"value": func(tx drey.Tx) { value, _ := tx.Get([]byte("balance")); value[0] = '9' },
	"key":   func(tx drey.Tx) { c := tx.Cursor(storetest.All); c.Seek([]byte("balance")); c.Key()[0] = 'z' },
}

func TestRowsAlteredInMemoryAreFlushedFromTheLog(t *testing.T) {
	for name, slip := range slips {
		for _, options := range []drey.Options{{}, {NoSync: true, EncryptionKey: storetest.SecretKey}} {
			t.Run(name, func(t *testing.T) {
				s := storetest.InMemory(t, options, storetest.Manual, unchecked)
				storetest.Put(t, s, "a=1 balance=100 c=3")
				s.MustView(slip)
				storetest.Put(t, s, "d=4")
				storetest.WantAllErrors(t, []error{
					s.Check(t.Context()),
					s.Backup(t.Context(), "/backup"),
					s.View(func(tx drey.Tx) error { return storetest.ErrorOf(tx.WriteTo(io.Discard)) }),
				}, drey.ErrCorrupt)
				s.Settle()
				s.WantRows("a=1 balance=100 c=3 d=4")
				storetest.Must(t, errors.Join(s.Check(t.Context()), s.Backup(t.Context(), "/backup")))
			})
		}
	}
}

// While it was altered, the key's next value went to a second entry.
func TestAKeyThatWasAlteredAndPutBackLosesNoCommit(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual, unchecked)
	storetest.Put(t, s, "balance=100 c=3")
	c := s.MustBegin(drey.Read).Cursor(storetest.All)
	c.First()
	c.Key()[0] = 'z'
	storetest.Put(t, s, "balance=200")
	c.Key()[0] = 'b'
	s.Settle()
	s.WantRows("balance=200 c=3")
}

func TestRowsAlteredAfterRecoveryOnAFullDiskAreFlushedFromTheLog(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	storetest.Put(t, storetest.On(t, disk, drey.Options{}, storetest.Manual), "balance=100")
	killed := disk.KillImage()
	killed.SetCapacity(killed.Usage().Bytes)
	s := storetest.On(t, killed, drey.Options{}, storetest.Manual, unchecked)
	s.MustView(slips["value"])
	killed.SetCapacity(0)
	s.Reopen()
	s.WantRows("balance=100")
}

func TestASpillRefusesRowsThatItsTransactionAltered(t *testing.T) {
	for name, slip := range slips {
		t.Run(name, func(t *testing.T) {
			s := storetest.Tiny(t, drey.Options{}, unchecked)
			storetest.WantError(t, s.Update(func(tx drey.Tx) (err error) {
				storetest.Put(t, tx, "balance=100")
				slip(tx)
				for i := 0; i < 1000 && err == nil; i++ {
					err = tx.Put(storetest.Numbered(i), nil)
				}
				return err
			}), drey.ErrCorrupt)
			s.WantRows("")
		})
	}
}

func TestExpireNeverRewritesAnAlteredValue(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{EncryptionKey: storetest.SecretKey}, storetest.Manual, unchecked)
	expire := func(tx drey.Tx) error {
		slips["value"](tx)
		return tx.Expire([]byte("balance"), storetest.Epoch.Add(time.Hour))
	}
	storetest.Put(t, s, "balance=100")
	storetest.WantError(t, s.Update(expire), drey.ErrCorrupt)
	s.Reopen()
	s.WantRows("balance=100")                                 // a block is cached at its second read
	storetest.WantError(t, s.Update(expire), drey.ErrCorrupt) // now it is the cached block
	s.Reopen()
	s.WantRows("balance=100")
}

func TestAnAlteredBlockLeavesTheCacheWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.InMemory(t, drey.Options{EncryptionKey: storetest.SecretKey}, unchecked, func(c *engine.Config) { c.Files.Mappings = 0 })
		storetest.Put(t, s, "balance=100")
		s.Reopen()
		s.WantRows("balance=100") // a block is cached at its second read
		s.MustView(slips["value"])
		s.WantRows("balance=900")
		time.Sleep(time.Minute)
		s.WantRows("balance=100")
	})
}

func TestExpireNeverBringsBackTheValueBeneathAnAlteredKey(t *testing.T) {
	key := []byte("accounts/customer/000000000005/balance")
	for _, delta := range []byte{1, 255} {
		s := storetest.InMemory(t, drey.Options{}, storetest.Manual, unchecked)
		storetest.Must(t, errors.Join(s.Put(key, []byte("old")), s.Compact(t.Context()), s.Put(key, []byte("new"))))
		s.MustView(func(tx drey.Tx) {
			for lent := range tx.Keys(storetest.All) {
				lent[len(lent)-1] += delta
			}
		})
		storetest.WantError(t, s.Update(func(tx drey.Tx) error { return tx.Expire(key, storetest.Epoch.Add(time.Hour)) }), drey.ErrCorrupt)
		s.Reopen()
		storetest.WantValue(t, s, string(key), "new")
	}
}

// A writer deletes the span in which a reader found only dead rows.
func TestAnAlteredKeyDoesNotPassLiveKeysOffAsDead(t *testing.T) {
	for name, move := range map[string]func(*storetest.Store){"in memory": func(*storetest.Store) {}, "in the cache": (*storetest.Store).MustCompact} {
		t.Run(name, func(t *testing.T) {
			s := storetest.InMemory(t, drey.Options{EncryptionKey: storetest.SecretKey}, storetest.Manual, unchecked)
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, 1000, 10) })
			move(s)
			s.MustUpdate(func(tx drey.Tx) {
				for i := range 100 {
					storetest.Must(t, tx.Delete(storetest.Numbered(i)))
				}
			})
			s.MustView(func(tx drey.Tx) { c := tx.Cursor(storetest.All); c.First(); c.Key()[3]++ })
			s.MustView(func(tx drey.Tx) { tx.Cursor(storetest.All).First() })
			storetest.Put(t, s, "unrelated=1")
			s.Reopen()
			s.MustView(func(tx drey.Tx) { storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), 901) })
		})
	}
}
