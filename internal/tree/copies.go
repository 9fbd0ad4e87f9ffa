package tree

import (
	"maps"

	"github.com/dreydb/drey/internal/blob"
)

// Copies says where values have been moved to, so that one which several rows point at
// is copied only once. History gives most values a second row.
type Copies map[original]blob.Pointer

type original struct {
	file   *blob.File
	offset int64
}

// With returns c and more together. It may change c.
func (c Copies) With(more Copies) Copies {
	if c == nil {
		return more
	}
	maps.Copy(c, more)
	return c
}

// KeepLive forgets the copies in files that no table points into. Such a file may go at
// any moment, and any other stays until a merge is installed.
func (c Copies) KeepLive(uses []ValueUse) {
	if len(c) == 0 {
		return
	}
	live := make(map[uint64]bool, len(uses))
	for _, use := range uses {
		live[use.Number] = use.Live > 0
	}
	maps.DeleteFunc(c, func(_ original, p blob.Pointer) bool { return !live[p.File] })
}

// findCopy looks among the copies that the rewrite was given, and those that it has made.
func (w *rewriter) findCopy(of original) (p blob.Pointer, found bool) {
	p, found = w.Copies[of]
	if !found {
		p, found = w.out.Copies[of]
	}
	return p, found
}

// noteCopy remembers a value of several pieces. So that this takes a bounded share of
// memory, it stops at some number of them, but for those that had a file to themselves.
func (w *rewriter) noteCopy(from *blob.File, was, now blob.Pointer) {
	const memtableBytesPerCopy = 2 << 10
	hasRoom := int64(len(w.Copies)+len(w.out.Copies)) < w.MemtableBytes/memtableBytesPerCopy
	if now.Indexed() && (hasRoom || from.FilledBy(was)) {
		w.out.Copies = w.out.Copies.With(Copies{{from, was.Offset}: now})
	}
}
