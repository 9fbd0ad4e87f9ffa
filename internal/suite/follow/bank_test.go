package follow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// The bank's transfers keep its total, and are numbered. Some accounts are large values.
const (
	accounts       = 40
	openingBalance = 1000
)

var (
	accountKeys = drey.Prefix([]byte("key"))
	transferKey = []byte("transfers")
)

func putNumber(tx drey.Tx, key []byte, n int64, padding int) error {
	return tx.Put(key, append(binary.LittleEndian.AppendUint64(nil, uint64(n)), make([]byte, padding)...))
}

func numberIn(value []byte) int64 { return int64(binary.LittleEndian.Uint64(value)) }

func add(tx drey.Tx, key []byte, amount int64, padding int) (sum int64, err error) {
	value, err := tx.Get(key)
	if err != nil {
		return 0, err
	}
	sum = numberIn(value) + amount
	return sum, putNumber(tx, key, sum, padding)
}

func openAccounts(tx drey.Tx) error {
	err := putNumber(tx, transferKey, 0, 0)
	for i := range accounts {
		err = errors.Join(err, putNumber(tx, storetest.Numbered(i), openingBalance, 0))
	}
	return err
}

// transfer commits one in any of the ways that a tiny store has, and returns its number.
func transfer(db *drey.DB, random *rand.Rand) (number int64, err error) {
	err = db.Update(func(tx drey.Tx) (err error) {
		if random.IntN(3) > 0 {
			tx.SkipSync()
		}
		for range storetest.OneOf(random, 1, 1, 1, 1, 1, 1, 1, 2, 3, 120) {
			amount, padding := random.Int64N(100), storetest.OneOf(random, 0, 0, 0, 0, 30, 30, 30, 500)
			_, takeErr := add(tx, storetest.Numbered(random.IntN(accounts)), -amount, padding)
			_, giveErr := add(tx, storetest.Numbered(random.IntN(accounts)), amount, 0)
			if err := errors.Join(takeErr, giveErr); err != nil {
				return err
			}
		}
		number, err = add(tx, transferKey, 1, 0)
		return err
	})
	return number, err
}

// audit fails unless the total is right, and returns the number of the last transfer.
func audit(tx drey.Tx) (transfers int64, err error) {
	var total int64
	for _, value := range tx.Scan(accountKeys) {
		total += numberIn(value)
	}
	value, err := tx.Get(transferKey)
	if err != nil {
		return 0, err
	}
	if total != accounts*openingBalance {
		return 0, fmt.Errorf("after transfer %d the total is %d", numberIn(value), total)
	}
	return numberIn(value), nil
}

func auditLatest(db *drey.DB) (transfers int64, err error) {
	err = db.View(func(tx drey.Tx) (err error) {
		transfers, err = audit(tx)
		return err
	})
	return transfers, err
}

// A ledger is the bank as a watcher tells of it.
type ledger struct {
	balances  map[string]int64
	transfers int64
}

func newLedger(tx drey.Tx) (*ledger, error) {
	l := &ledger{balances: map[string]int64{}}
	for key, value := range tx.Scan(accountKeys) {
		l.balances[string(key)] = numberIn(value)
	}
	var err error
	l.transfers, err = audit(tx)
	return l, err
}

// apply fails if a transfer is missed, repeated or torn.
func (l *ledger) apply(change drey.Change) error {
	if !bytes.Equal(change.Key, transferKey) {
		l.balances[string(change.Key)] = numberIn(change.Value)
		return nil
	}
	l.transfers++
	var total int64
	for _, balance := range l.balances {
		total += balance
	}
	if got := numberIn(change.Value); got != l.transfers || !change.Last || total != accounts*openingBalance {
		return fmt.Errorf("the watcher wants transfer %d, and has %d with a total of %d", l.transfers, got, total)
	}
	return nil
}
