package records

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// maxRecordBytes is the largest value that a bucket takes as a slice.
const maxRecordBytes = 1 << 30

// A writer changes one record and its entries. It makes every check, and calls all
// of the program's functions, before its first write. A failure after that is the
// store's own, and sticks to the transaction.
type writer[V any] struct {
	*table[V]
	stored
	*scratch
	parent drey.Bucket
	ids    *autoIDs[V]

	// data is the record to be, and id is its automatic id, or 0.
	data []byte
	id   uint64

	// replaces is set if a record has the key already. The rest describe that one.
	replaces  bool
	oldData   []byte
	oldExpiry time.Time
}

// scratch is the memory that one read or write needs.
type scratch struct {
	// key is the record's.
	key []byte
	// wanted has the entries of the record to be, and old those of the one that it replaces.
	wanted, old entryList
	// obsolete has the entries to delete.
	obsolete []entry
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch {
	s := scratches.Get().(*scratch)
	s.wanted.reset()
	s.old.reset()
	s.obsolete = s.obsolete[:0]
	return s
}

func (s *scratch) release() {
	// These may point at bytes that the transaction lent.
	s.wanted.suffix, s.old.suffix = nil, nil
	clear(s.obsolete)
	scratches.Put(s)
}

func (t *table[V]) newWriter(parent drey.Bucket, ids *autoIDs[V]) (writer[V], error) {
	s, err := t.open(parent)
	if err == nil && !s.exists() {
		s.binding, err = t.bindSchema(t.firstSchema())
	}
	if err == nil {
		err = s.unwritable
	}
	if err != nil {
		return writer[V]{}, err
	}
	return writer[V]{table: t, stored: s, scratch: newScratch(), parent: parent, ids: ids}, nil
}

// encode sets the record to be, with its key and its entries.
func (w *writer[V]) encode(record V) (err error) {
	w.key = w.appendKeyOf(w.key[:0], record)
	if len(w.key) > maxKeyBytes {
		return keySizeError{fmt.Sprintf("table %q", w.name), len(w.key)}
	}
	if err := w.listEntries(&w.wanted, w.declared, w.key, record); err != nil {
		return err
	}
	if w.ids != nil {
		w.id = w.ids.of(record)
	}
	w.data, err = w.codec.Encode(record)
	if err != nil {
		return w.errRefused(err)
	}
	if len(w.data) > maxRecordBytes {
		return w.errRefused(drey.ErrValueSize)
	}
	return w.checkRoundTrip()
}

func (w *writer[V]) errRefused(reason error) error {
	return fmt.Errorf("records: record %s of table %q cannot be stored: %w", tuple.Format(w.key), w.name, reason)
}

// checkRoundTrip refuses a record that would come back with other keys, since its
// entries are found again only by decoding it.
func (w *writer[V]) checkRoundTrip() error {
	const hint = "would change when it is read back; is it from a field that the codec leaves out, or a string that is not UTF-8?"
	var decoded V
	if err := w.codec.Decode(w.data, &decoded); err != nil {
		return w.errRefused(fmt.Errorf("it would not decode: %w", err))
	}
	// The list of old entries is free until findChanges.
	again := &w.old
	again.buf = w.appendKeyOf(again.buf[:0], decoded)
	if !bytes.Equal(again.buf, w.key) {
		return w.errRefused(fmt.Errorf("its key %s", hint))
	}
	_ = w.listEntries(again, w.declared, w.key, decoded) // one that is too long is also different
	if e, differs := firstDifference(w.wanted.entries, again.entries); differs {
		return w.errRefused(fmt.Errorf("its key in index %q %s", w.indexes[e.position].Name, hint))
	}
	again.reset()
	return nil
}

// firstDifference returns the first entry that only one of two sorted lists has.
func firstDifference(a, b []entry) (entry, bool) {
	for len(a) > 0 && len(b) > 0 && bytes.Equal(a[0].key, b[0].key) {
		a, b = a[1:], b[1:]
	}
	switch {
	case len(a) > 0 && (len(b) == 0 || compareEntries(a[0], b[0]) < 0):
		return a[0], true
	case len(b) > 0:
		return b[0], true
	}
	return entry{}, false
}

// findOld looks for the record that has the key now.
func (w *writer[V]) findOld() (err error) {
	if !w.exists() || len(w.key) > maxKeyBytes {
		return nil
	}
	w.oldData, err = w.records.Get(w.key)
	if isNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	w.replaces = true
	w.oldExpiry, err = w.records.Expiry(w.key)
	return err
}

// keepOld makes the record to be the same as the old one.
func (w *writer[V]) keepOld() error {
	var record V
	if err := w.decode(w.key, w.oldData, &record); err != nil {
		return err
	}
	w.data = w.oldData
	return w.listEntries(&w.wanted, w.declared, w.key, record)
}

// findObsolete lists the old record's entries, and those of them to delete.
func (w *writer[V]) findObsolete() error {
	if !w.replaces || len(w.schema.Indexes) == 0 {
		return nil
	}
	var old V
	if w.codec.Decode(w.oldData, &old) != nil {
		return w.searchForObsolete()
	}
	_ = w.listEntries(&w.old, w.declared, w.key, old) // one that is too long has no row
	for _, e := range w.old.entries {
		if w.wanted.has(e.key) {
			continue
		}
		// A unique key is another record's if a build has yet to find the two, or if this
		// one has lapsed by a later transaction's clock. Reading the entry makes an
		// optimistic transaction conflict with that one.
		holder, err := w.holder(e)
		switch {
		case err != nil:
			return err
		case bytes.Equal(holder, w.key):
			w.obsolete = append(w.obsolete, e)
		case w.declared[e.position].ready() && w.oldExpiry.IsZero():
			return w.indexes[e.position].errStale(w.key, lacksEntry)
		}
	}
	return nil
}

// searchForObsolete is findObsolete for a record that does not decode.
func (w *writer[V]) searchForObsolete() error {
	for key, holder := range w.entries.Scan(drey.Range{Start: entryRange(1).Start}) {
		if bytes.Equal(holder, w.key) {
			w.obsolete = append(w.obsolete, entry{key: key})
		}
	}
	return w.failure()
}

// store writes the record to be.
func (w *writer[V]) store(life lifetime) error {
	if err := w.findObsolete(); err != nil {
		return err
	}
	added := w.wanted.entries[:0]
	sameExpiry := life.ttl == 0 && life.until.Equal(w.oldExpiry)
	for _, e := range w.wanted.entries {
		if sameExpiry && w.old.has(e.key) {
			continue
		}
		if err := w.checkUnique(w.stored, e, w.key); err != nil {
			return err
		}
		added = append(added, e)
	}

	if !w.exists() {
		if err := w.create(w.parent, w.name); err != nil {
			return err
		}
	}
	if err := life.put(w.records, w.key, w.data); err != nil {
		return err
	}
	if err := w.deleteObsolete(); err != nil {
		return err
	}
	for _, e := range added {
		if err := life.put(w.entries, e.key, w.key); err != nil {
			return err
		}
	}
	return w.takeID()
}

// takeID makes sure that the id of a new record is never given again.
func (w *writer[V]) takeID() error {
	if w.id == 0 || w.replaces {
		return nil
	}
	last, sequence, err := lastID(w.records)
	if err != nil || w.id <= sequence {
		return err
	}
	return w.records.SetSequence(max(w.id, last))
}

// remove deletes the old record, if there is one.
func (w *writer[V]) remove() error {
	if !w.replaces {
		return nil
	}
	if err := w.findObsolete(); err != nil {
		return err
	}
	if err := w.records.Delete(w.key); err != nil {
		return err
	}
	return w.deleteObsolete()
}

func (w *writer[V]) deleteObsolete() error {
	for _, e := range w.obsolete {
		if err := w.entries.Delete(e.key); err != nil {
			return err
		}
	}
	return nil
}

// A lifetime is when a record and its entries lapse: after ttl, at until, or never
// if both are zero.
type lifetime struct {
	ttl   time.Duration
	until time.Time
}

func (l lifetime) put(b drey.Bucket, key, value []byte) error {
	if l.ttl != 0 {
		return b.PutTTL(key, value, l.ttl)
	}
	if err := b.Put(key, value); err != nil || l.until.IsZero() {
		return err
	}
	return b.Expire(key, l.until)
}
