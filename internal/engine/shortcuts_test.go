package engine

import (
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
)

// openNew returns an empty store that does no background work.
func openNew(t *testing.T) *Engine {
	config := NewConfig(16 << 20)
	config.Manual = true
	e, err := Open(t.TempDir(), config)
	parttest.Must(t, err)
	t.Cleanup(func() { parttest.Must(t, e.Close()) })
	return e
}

// putAll commits keys with empty values.
func putAll(t *testing.T, e *Engine, expiry int64, keys ...string) {
	txn, err := e.Begin(Write)
	parttest.Must(t, err)
	for _, key := range keys {
		parttest.Must(t, txn.Put(txn.Key(catalog.Root, []byte(key)), nil, expiry))
	}
	parttest.Must(t, txn.Commit())
}

func beginRead(t *testing.T, e *Engine) *Txn {
	txn, err := e.Begin(Read)
	parttest.Must(t, err)
	t.Cleanup(func() { parttest.Must(t, txn.Rollback()) })
	return txn
}

// readLetters returns a read transaction of a store whose keys are the letters.
func readLetters(t *testing.T) *Txn {
	e := openNew(t)
	putAll(t, e, row.Never, strings.Split("abcdefghijklmnopqrstuvwxyz", "")...)
	return beginRead(t, e)
}

func TestSeeksThatStopAtTheirKeyComeToLookItUp(t *testing.T) {
	txn := readLetters(t)
	var c Cursor
	c.Reset(txn, txn.Keys(catalog.Root, nil, nil), catalog.Root.Size())
	for _, interrupt := range []func() bool{c.Next, c.Prev, func() bool { return c.Seek([]byte("absent")) }} {
		for i := range exactSeeksBeforeLookUp + 2 {
			parttest.Equal(t, "found", c.Seek([]byte("m")), true)
			parttest.Equal(t, "looked up", c.lookedUp, i >= exactSeeksBeforeLookUp)
		}
		parttest.Equal(t, "found", interrupt(), true)
	}
}

func TestACursorKeepsNoRowThatItHasLookedUp(t *testing.T) {
	txn := readLetters(t)
	for range exactSeeksBeforeLookUp + 1 {
		txn.Scan(txn.Keys(catalog.Root, []byte("m"), nil), 0, Forward, func(_, _ []byte) bool { return false })
	}
	parttest.Equal(t, "looked up", txn.cursor.lookedUp, true)
	parttest.Equal(t, "kept", txn.cursor.kept.Key != nil || txn.cursor.kept.Payload != nil, false)
}

func TestScansThatFollowOneAnotherKeepTheirSources(t *testing.T) {
	txn := readLetters(t)
	for i, bounds := range []string{"ac", "cf", "gk", "km", "ac"} {
		rows := 0
		txn.Scan(txn.Keys(catalog.Root, []byte(bounds[:1]), []byte(bounds[1:])), 0, Forward, func(_, _ []byte) bool {
			rows++
			return true
		})
		parttest.Equal(t, "rows", rows, int(bounds[1]-bounds[0]))
		parttest.Equal(t, "resumed at "+bounds, txn.cursor.reach != nil, 0 < i && i < 4) // gathering sources clears it
	}
}
