package compression

import (
	"bytes"
	"context"
	"path"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A rewrite is cut only at short keys. So the keys that share a long prefix fall to one
// part, which uses up the budget of the step, and the work of the later parts is dropped.
func TestASplitRewriteThatFailsOrOverrunsLosesNoRowAndLeavesNoFile(t *testing.T) {
	const rows = 600
	key := func(i int) []byte {
		if i < rows/4 {
			return append(bytes.Repeat([]byte("a"), 300), storetest.Numbered(i)...)
		}
		return storetest.Numbered(i)
	}
	for failing := int64(0); failing <= 20; failing++ {
		disk := faulty.New(faulty.Options{})
		s := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, func(c *engine.Config) { c.StepBytes = 24 << 10 })
		s.MustUpdate(func(tx drey.Tx) {
			for i := range rows {
				storetest.Must(t, tx.Put(key(i), textOf(i, 80)))
			}
		})
		s.MustCompact()
		s.Options.Compression = drey.FastCompression
		s.Reopen()
		var created atomic.Int64
		disk.SetHook(func(op faulty.Op) error {
			return storetest.Unless(op.Kind != faulty.Create || path.Ext(op.Path) != ".table" || created.Add(1) != failing, vfs.ErrShortage)
		})
		storetest.WantError(t, s.Compact(context.Background()), storetest.Unless(failing == 0, vfs.ErrShortage))
		disk.SetHook(nil)
		storetest.WantEqual(t, "tables on disk", len(s.Paths(".table")), s.Stats().Tables)
		s.MustCompact()
		for i := range rows {
			storetest.WantValue(t, s, string(key(i)), string(textOf(i, 80)))
		}
	}
}
