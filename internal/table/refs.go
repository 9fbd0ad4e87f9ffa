package table

import (
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/wire"
)

// ValueRefs is how many bytes a table points at in each value file, by number.
// Summed over all tables, it is exactly what is live in that file.
//
//	count | file | bytes | file | bytes …
type ValueRefs map[uint64]int64

func (refs ValueRefs) encode() []byte {
	var e wire.Encoder
	e.Uint(uint64(len(refs)))
	for _, file := range slices.Sorted(maps.Keys(refs)) {
		e.Uint(file)
		e.Int(refs[file])
	}
	return e
}

// ValueRefs reads the table's references to value files.
func (t *Table) ValueRefs() (ValueRefs, error) {
	if t.ValueBytes == 0 {
		return nil, nil
	}
	r, err := t.reader()
	if err != nil {
		return nil, err
	}
	block, err := r.block(r.refsBlock, Strict)
	if err != nil {
		return nil, err
	}
	d := wire.NewDecoder(block)
	refs := ValueRefs{}
	for range d.Count(2) {
		file := d.Uint()
		refs[file] = d.Size()
	}
	if !d.Done() {
		return nil, r.malformed(r.refsBlock)
	}
	return refs, nil
}

// Add adds the references of tables, times a sign of 1 or -1.
func (refs ValueRefs) Add(tables []*Table, sign int64) error {
	for _, t := range tables {
		own, err := t.ValueRefs()
		if err != nil {
			return err
		}
		for file, bytes := range own {
			refs[file] += sign * bytes
		}
	}
	return nil
}
