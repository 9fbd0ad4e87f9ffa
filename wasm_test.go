//go:build wasm

package drey_test

import (
	"errors"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestFoldersAreRefusedUnderWebAssembly(t *testing.T) {
	s := storetest.In(t, "", drey.Options{InMemory: true})
	for _, err := range []error{storetest.ErrorOf(drey.Open("/store", nil)), s.Backup(t.Context(), "/backup")} {
		storetest.WantError(t, err, errors.ErrUnsupported)
		storetest.WantMention(t, err, "WebAssembly")
	}
}
