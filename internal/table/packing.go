package table

import (
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/row"
)

// valuePacker brings values into the form that a table stores.
type valuePacker struct {
	// encoder is nil unless the table is packed.
	encoder *dictionary.Encoder

	converted row.Row
	unpacked  row.Arena
	payload   []byte
}

// convert returns a row as it is to be stored, valid until the next call. A value
// that is packed with the table's own dictionary is left as it is, which is what
// makes merging cheap.
func (p *valuePacker) convert(r *row.Row) (*row.Row, error) {
	if r.Kind == row.Tombstone || r.Kind.IsPointer() || r.Kind.IsPacked() && p.encoder != nil && r.Dictionary.ID() == p.encoder.ID {
		return r, nil
	}
	p.unpacked.Recycle()
	value, err := r.Value(&p.unpacked)
	if err != nil {
		return nil, err
	}
	expiry, packed := r.Payload[:len(r.Payload)-len(r.Body())], false
	p.payload = append(p.payload[:0], expiry...)
	if p.encoder != nil {
		p.payload, packed = p.encoder.Pack(p.payload, value)
	}
	switch {
	case packed:
		p.converted = row.Row{Key: r.Key, Payload: p.payload, Kind: r.Kind | row.Packed}
	case r.Kind.IsPacked():
		p.payload = append(p.payload, value...)
		p.converted = row.Row{Key: r.Key, Payload: p.payload, Kind: r.Kind &^ row.Packed}
	default:
		return r, nil
	}
	return &p.converted, nil
}

// PackableSuffix returns the part of key that a table would pack, after a row whose
// key was previous, or nil.
func PackableSuffix(previous, key []byte) []byte {
	if suffix := key[row.SharedPrefix(previous, key):]; worthPacking(suffix) {
		return suffix
	}
	return nil
}

// ExpandedDictionary returns the dictionary of a table that has one.
func (t *Table) ExpandedDictionary() (*dictionary.Dictionary, error) {
	r, err := t.reader()
	if err != nil {
		return nil, err
	}
	return r.dictionary.Expanded()
}
