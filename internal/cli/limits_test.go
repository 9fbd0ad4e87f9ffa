package cli_test

import (
	"errors"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/cli"
)

func TestLimitsAreTheLibrarys(t *testing.T) {
	db, err := drey.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Put(make([]byte, cli.MaxKeyBytes), nil); err != nil {
		t.Errorf("the longest key gave %v", err)
	}
	if err := db.Put(make([]byte, cli.MaxKeyBytes+1), nil); !errors.Is(err, drey.ErrKeySize) {
		t.Errorf("a longer key gave %v", err)
	}
	if cli.MaxValueBytes != blob.MaxValueBytes {
		t.Errorf("a value may have %d bytes, not %d", blob.MaxValueBytes, cli.MaxValueBytes)
	}
}
