package golden

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// The store has one table, whose first few blocks hold most of its rows.
func TestEstimateOfVersion1FollowsRowsOfUnevenSize(t *testing.T) {
	dir := t.TempDir()
	storetest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "..", "testdata", "version1", "uneven"))))
	s := storetest.In(t, dir, drey.Options{ReadOnly: true})
	s.MustView(func(tx drey.Tx) {
		for _, r := range []drey.Range{
			storetest.All, drey.Prefix([]byte("a")), drey.Prefix([]byte("b")), drey.Prefix([]byte("c")), storetest.Between("a0100", "a0300"),
			storetest.Between("a1000", "b0150"), storetest.Between("b0020", "b0180"), storetest.Between("b0007", "b0008"),
		} {
			var want drey.Extent
			for key, value := range tx.Scan(r) {
				want = drey.Extent{Keys: want.Keys + 1, Bytes: want.Bytes + int64(len(key)+len(value))}
			}
			near := func(got, want int64) bool { return max(got, want) <= 2*min(got, want) }
			if got := storetest.Need(tx.Estimate(r))(t); !near(got.Keys, want.Keys) || !near(got.Bytes, want.Bytes) {
				t.Errorf("Estimate of %q is %+v, want %+v within a factor of two", r, got, want)
			}
		}
	})
}
