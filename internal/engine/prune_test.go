package engine

import (
	"fmt"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/row"
)

func TestACommitPrunesOnlyAPartOfWhatAReaderHasPassed(t *testing.T) {
	const parts, longAgo = 3, 1
	e, keys := openNew(t), make([]string, parts*maxHintedRows)
	for i := range keys {
		keys[i] = fmt.Sprintf("lapsed%05d", i)
	}
	putAll(t, e, longAgo, keys...)
	read := func() {
		txn := beginRead(t, e)
		txn.Scan(txn.Keys(catalog.Root, nil, []byte("other")), 0, Forward, func(_, _ []byte) bool { return true })
	}
	read()
	for part := 1; part < parts; part++ {
		putAll(t, e, row.Never, "other")
		parttest.Equal(t, "the start of what is left", string(e.pruneHint.Load().Start[catalog.Root.Size():]), keys[part*maxHintedRows])
	}
	putAll(t, e, row.Never, "other")
	read()
	parttest.Equal(t, "a reader still passes many dead rows", e.pruneHint.Load() != nil, false)
}
