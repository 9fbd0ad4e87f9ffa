package table

import (
	"sync"

	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
)

// Prefetch hints that Get will soon be asked for a key with this hash.
func (t *Table) Prefetch(hash uint64) {
	r := t.opened.Load()
	switch {
	case r == nil || r.Mapped == nil:
	case r.small():
		prefetch.At(&r.Mapped[r.hashOffset+home(hash, r.buckets)/smallBucketsPerPage*smallHashPageBytes], smallHashPageBytes)
	default:
		n := home(hash, r.buckets)
		prefetch.At(&r.Mapped[r.hashOffset+(n+n/largeBucketsPerPage)*bucketBytes], 1)
	}
}

// Get looks for key, whose row.Hash is hash, and points found at its row. The row's
// key is key itself.
func (t *Table) Get(key []byte, hash uint64, found *row.Row) (bool, error) {
	r, err := t.reader()
	if err != nil {
		return false, err
	}
	// Mostly the first bucket settles it, with one match or none.
	var copied bucket
	n, tag := home(hash, r.buckets), tagOf(hash)
	for range r.ring {
		b := r.trustedBucket(n)
		if b == nil {
			if err := r.copyBucket(&copied, n); err != nil {
				return false, err
			}
			b = &copied
		}
		for slots := b.matching(tag); slots != 0; slots &= slots - 1 {
			if place, ok := b.place(slots, hash); ok {
				if ok, err := r.getAt(place, key, found); ok || err != nil {
					return err == nil, err
				}
			}
		}
		if !b.overflows(tag) {
			break
		}
		n = following(n, r.ring)
	}
	return false, nil
}

// trustedBucket returns bucket n if it may be read in place, or else nil.
func (r *reader) trustedBucket(n int) *bucket {
	page := int(uint32(n) / largeBucketsPerPage)
	if !r.Verified.Has(r.firstHashUnit + page) {
		return nil
	}
	return (*bucket)(r.Mapped[r.hashOffset+(n+page)*bucketBytes:])
}

// getAt looks for key from the restart at a place on.
func (r *reader) getAt(place uint32, key []byte, found *row.Row) (bool, error) {
	const typicalGroupBytes, typicalKeyBytes = 192, 48
	number, at := int(place>>(r.offsetBits%32)), int(place&(1<<(r.offsetBits%32)-1))
	if number >= r.dataBlocks {
		return false, r.malformed(number)
	}
	b := r.trustedBlock(number)
	if b == nil {
		var err error
		b, err = r.loadBlock(number, Lazy)
		if err != nil {
			return false, err
		}
	}
	if at >= len(b) {
		return false, r.malformed(number)
	}
	prefetch.At(&b[at], typicalGroupBytes) // the value comes with the key
	if r.anchored != 0 {
		prefetch.At(&b[0], typicalKeyBytes)
	}
	// A row that has its whole key, and is the one sought, needs no search.
	rowsEnd, words := r.limits(b)
	word := b.word(at, words)
	shared, suffixAt, payloadAt, end, f := short(word, at)
	if word&suffixField != 0 && shared|int(f) == 0 && end <= rowsEnd && string(b[suffixAt:payloadAt]) == string(key) {
		found.Key, found.Payload, found.Kind = key, b[payloadAt:end:end], row.Inline
		return true, nil
	}
	if r.dictionary != nil { // a packed value is read at once, and all of it
		prefetch.Ahead(&b[at], typicalGroupBytes, min(end-at, MaxBlockBytes))
	}
	s := search{reader: r, block: b, number: number, key: key, unpacker: r.dictionary}
	_, exact, err := s.walk(at, found)
	return exact, err
}

type smallPage [smallHashPageBytes + seal.NonceBytes]byte

var smallPages = sync.Pool{New: func() any { return new(smallPage) }}

// copyBucket is for a bucket that cannot be read in place, or not yet.
func (r *reader) copyBucket(to *bucket, n int) error {
	if r.small() && r.Mapped != nil {
		// Opening the page again takes no longer than finding it in the cache would.
		buf := smallPages.Get().(*smallPage)
		defer smallPages.Put(buf)
		offset := r.hashOffset + n/smallBucketsPerPage*smallHashPageBytes
		prefetch.At(&r.Mapped[offset], smallHashPageBytes)
		page, err := r.UnsealInto(buf[:], int64(offset), smallHashPageBytes)
		if err == nil {
			*to = bucket(page[n%smallBucketsPerPage*bucketBytes:])
		}
		return err
	}
	page, err := r.page(r.directoryPages+n/r.bucketsPerPage, Lazy)
	if err == nil {
		*to = bucket(page[n%r.bucketsPerPage*bucketBytes:])
	}
	return err
}
