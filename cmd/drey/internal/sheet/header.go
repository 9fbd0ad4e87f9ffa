package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/fieldname"
	"github.com/dreydb/drey/internal/cli"
)

// header knows what each column is for.
type header struct {
	names       []string // up to the last column that has one
	width       int      // with the columns after that
	key         int
	value       int // or wholeRow
	skipUnnamed bool

	object bytes.Buffer
	out    *bufio.Writer // to object
}

const wholeRow = -1

// cleanName is what a cell of the header calls its column.
func cleanName(cell string) string { return strings.TrimSpace(strings.TrimPrefix(cell, byteOrderMark)) }

func newHeader(cells []string, options Options) (*header, error) {
	h := &header{width: len(cells), value: wholeRow, skipUnnamed: options.SkipUnknownFields}
	h.out = bufio.NewWriter(&h.object)
	for _, cell := range cells {
		h.names = append(h.names, cleanName(cell))
	}
	for len(h.names) > 0 && h.names[len(h.names)-1] == "" {
		h.names = h.names[:len(h.names)-1]
	}
	named := slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return name == "" })
	if options.KeyField != "" {
		return h, h.findKeyField(options.KeyField, named)
	}
	return h, h.findKeyAndValue(named, options.SkipUnknownFields)
}

const headerFirst = "the first row must be the header, so delete any title or comment above that, or add one if there is none"

func (h *header) findKeyField(wanted string, named []string) (err error) {
	h.key, err = fieldname.Find(h.names, wanted)
	if h.key < 0 {
		return fmt.Errorf("--key-field is %s, but the columns are %s; %s", escape.Quote(wanted), fieldname.List(named), headerFirst)
	}
	slices.Sort(named)
	for i := 1; i < len(named); i++ {
		if named[i] == named[i-1] {
			return fmt.Errorf("two columns are named %s; rename one", escape.Quote(named[i]))
		}
	}
	return err
}

func (h *header) findKeyAndValue(named []string, skipOthers bool) error {
	const advice = "--key-field NAME stores each whole row under one of them"
	var keyErr, valueErr error
	h.key, keyErr = fieldname.Find(h.names, "key")
	h.value, valueErr = fieldname.Find(h.names, "value")
	switch err := cmp.Or(keyErr, valueErr); {
	case h.key < 0 || h.value < 0:
		return fmt.Errorf("this is not JSON, and as CSV its columns are %s, not key and value; %s (%s)", fieldname.List(named), advice, headerFirst)
	case err != nil:
		return err
	case len(named) > 2 && !skipOthers:
		return fmt.Errorf("the columns are %s; %s, and --skip-unknown-fields stores only key and value", fieldname.List(named), advice)
	}
	return nil
}

// split returns what a row stores. The value lasts until the next call.
func (h *header) split(cells []string) (key, value []byte, err error) {
	if err := h.check(cells); err != nil {
		return nil, nil, err
	}
	switch key = []byte(cells[h.key]); {
	case len(key) == 0:
		return nil, nil, fmt.Errorf("the key is missing: column %s is empty", escape.Quote(h.names[h.key]))
	case len(key) > cli.MaxKeyBytes:
		return nil, nil, errors.New("the key is over the limit of 65,535 bytes")
	case h.value == wholeRow:
		return key, h.asObject(cells), nil
	}
	return key, []byte(cells[h.value]), nil
}

// check refuses a row whose cells may not be under their own names.
func (h *header) check(cells []string) error {
	if len(cells) < len(h.names) {
		return fmt.Errorf("the row ends before column %s: it is cut short, or has another separator than the header", escape.Quote(h.names[len(cells)]))
	}
	if slices.EqualFunc(cells[:len(h.names)], h.names, func(cell, name string) bool { return cleanName(cell) == name }) {
		return errors.New("the header is repeated here, as when files are joined; delete this row")
	}
	for i, cell := range cells {
		switch {
		case i < len(h.names) && h.names[i] != "" || isBlank(cell):
		case i >= h.width:
			return fmt.Errorf("the row has more cells than the header, such as %s; a cell that holds the separator must be in double quotes", escape.Quote(cell))
		case !h.skipUnnamed:
			return fmt.Errorf("column %d holds %s, but has no name in the header; give it one, or --skip-unknown-fields leaves it out", i+1, escape.Quote(cell))
		}
	}
	return nil
}

func (h *header) asObject(cells []string) []byte {
	h.object.Reset()
	before := `{"`
	for i, name := range h.names {
		if name != "" {
			h.write(before, name)
			h.write(`":"`, cells[i])
			before = `","`
		}
	}
	h.write(`"}`, "")
	h.out.Flush()
	return h.object.Bytes()
}

func (h *header) write(punctuation, text string) {
	_, _ = h.out.WriteString(punctuation) // A buffer takes everything.
	escape.JSON.Write(h.out, []byte(text))
}
