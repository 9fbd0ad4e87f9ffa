package experiment

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey/bench/internal/rowfile"
	"github.com/dreydb/drey/bench/internal/store"
)

// spoiling is a store whose reads change every value.
type spoiling struct {
	store.Store
	spoil func(value []byte) []byte
}

func (s spoiling) Get(key []byte, visit func([]byte)) error {
	return s.Store.Get(key, func(value []byte) { visit(s.spoil(bytes.Clone(value))) })
}

func (s spoiling) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.Store.Scan(start, limit, func(key, value []byte) { visit(key, s.spoil(bytes.Clone(value))) })
}

func TestReadsOfRealDataCheckWhatTheyGet(t *testing.T) {
	var made []rowfile.Row
	for i := range 250 {
		made = append(made, rowfile.Row{Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, "{%d}", i)})
	}
	path := filepath.Join(t.TempDir(), "rows")
	writeErr := rowfile.Write(path, made, 1)
	rows, rowsErr := rowfile.Open(path)
	s, openErr := (&Env{Dir: t.TempDir(), Store: "drey"}).open(store.Config{Unsynced: true})
	if err := errors.Join(writeErr, rowsErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	defer s.Close()
	if err := loadRows(s.Write, rows, make([]store.Op, 100)); err != nil {
		t.Fatal(err)
	}
	reader := newRowsReader(rows, 1)
	for name, c := range map[string]struct {
		spoil        func([]byte) []byte
		timed, whole error
	}{
		"nothing":    {func(v []byte) []byte { return v }, nil, nil},
		"first byte": {func(v []byte) []byte { v[0]++; return v }, errWrongData, errWrongData},
		"last byte":  {func(v []byte) []byte { v[len(v)-1]++; return v }, errWrongData, errWrongData},
		"length":     {func(v []byte) []byte { return append(v, '}') }, errWrongData, errWrongData},
		"middle":     {func(v []byte) []byte { v[1]++; return v }, nil, errWrongData},
	} {
		bad := spoiling{s, c.spoil}
		for i, err := range []error{reader.getNext(bad), reader.seekNext(bad), reader.scan(bad, nil, 0, rows.Count)} {
			if !errors.Is(err, c.timed) {
				t.Errorf("with %s changed, timed read %d gave %v", name, i, err)
			}
		}
		for i, err := range []error{auditRows(bad, rows), sampleRows(bad, rows, 1)} {
			if !errors.Is(err, c.whole) {
				t.Errorf("with %s changed, whole check %d gave %v", name, i, err)
			}
		}
	}
	if err := s.Write([]store.Op{{Key: rows.At(rows.Count - 1).Key, Delete: true}}); err != nil {
		t.Fatal(err)
	}
	if err := auditRows(s, rows); !errors.Is(err, errWrongData) {
		t.Errorf("without the last row, the audit gave %v", err)
	}
}
