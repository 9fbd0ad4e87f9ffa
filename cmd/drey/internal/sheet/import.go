// Package sheet imports CSV and TSV, as spreadsheets and databases save them. Every cell
// is text, and stays so. docs/command.md gives the rules.
package sheet

import (
	"errors"
	"fmt"
	"io"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/keyset"
)

// Options says how to read a file.
type Options struct {
	// KeyField names the column of the key, and makes the whole row its value. Without
	// it the columns are key and value.
	KeyField string
	// Delimiter is what separates cells, or 0 if the file is to show that.
	Delimiter rune
	// SkipUnknownFields ignores the cells that have no place in a value, instead of failing.
	SkipUnknownFields bool
}

// Import stores the rows of text, which is UTF-8, and notes their keys in seen. After an
// error, which names its line, the transaction must not commit.
func Import(into drey.Bucket, text io.Reader, seen *keyset.Set, options Options) (keys, valueBytes int64, err error) {
	im := importer{into: into, seen: seen, rows: newRowReader(text, options)}
	if err := im.run(options); !errors.Is(err, io.EOF) {
		return 0, 0, fmt.Errorf("line %d: %w", im.rows.line, err)
	}
	return im.keys, im.valueBytes, nil
}

type importer struct {
	into             drey.Bucket
	seen             *keyset.Set
	rows             *rowReader
	keys, valueBytes int64
}

// run returns io.EOF once it has stored every row.
func (im *importer) run(options Options) error {
	names, err := im.rows.next()
	if err != nil {
		return err
	}
	h, err := newHeader(names, options)
	for err == nil {
		err = im.storeNext(h)
	}
	return err
}

func (im *importer) storeNext(h *header) error {
	cells, err := im.rows.next()
	if err != nil {
		return err
	}
	key, value, err := h.split(cells)
	if err != nil {
		return err
	}
	if err := im.seen.Add(nil, key, im.rows.line); err != nil {
		return err
	}
	im.keys++
	im.valueBytes += int64(len(value))
	return im.into.Put(key, value)
}
