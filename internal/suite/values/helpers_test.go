package values

import (
	"bytes"
	"io"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

const (
	whole = enginetest.WholeBytes
	piece = enginetest.PieceBytes
)

var (
	key = []byte("key")
	// huge is too large to pass as a slice.
	huge = mixed(1, 5*whole+17)
)

// forms is the ways in which a value can be stored.
var forms = map[string]drey.Options{
	"plain":          {},
	"fast":           {Compression: drey.FastCompression},
	"encrypted":      {EncryptionKey: storetest.SecretKey},
	"best encrypted": {Compression: drey.BestCompression, EncryptionKey: storetest.SecretKey},
}

// mixed returns bytes of which some pieces compress and some do not.
func mixed(seed, size int) []byte {
	value := storetest.Noise(seed, size)
	for at := piece; at < size; at += 5 * piece {
		clear(value[at:min(at+2*piece+100, size)])
	}
	return value
}

func smallCompressor(c *engine.Config) { c.CompressorBytes = 512 << 10 }

func open(t *testing.T, options drey.Options) *storetest.Store {
	t.Helper()
	return storetest.Tiny(t, options, enginetest.SmallValues, smallCompressor)
}

func inEveryForm(t *testing.T, test func(*testing.T, *storetest.Store)) {
	t.Parallel()
	for name, options := range forms {
		t.Run(name, func(t *testing.T) { test(t, open(t, options)) })
	}
}

func wantValueFiles(t *testing.T, s *storetest.Store, want int) {
	t.Helper()
	storetest.WantEqual(t, "value files", len(s.Paths(".values")), want)
}

// readerFunc is an io.Reader made of a function.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// hugeAndThen gives the huge value, and then whatever next does.
func hugeAndThen(next readerFunc) io.Reader { return io.MultiReader(bytes.NewReader(huge), next) }
