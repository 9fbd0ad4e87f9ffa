package table

import (
	"github.com/dreydb/drey/internal/prefetch"
	"github.com/dreydb/drey/internal/row"
)

// A seek mostly waits for memory: for a node of the index, then for the trailer of a
// block, and then for its rows. So it is made in strides, each of which ends by asking
// for what the next needs. Seeks in several tables take their strides in turn, and so
// do all their waiting at once.

// Strides is how many a seek has.
const Strides = 3

// seeking is the progress of a seek, and what outlasts one.
type seeking struct {
	strides int
	// group is the node that the root has named.
	group int

	// file and block are where the last seek ended, and near is set if the one before
	// ended close by. The next is then likely to as well.
	file  uint64
	block int
	near  bool
}

// Stride does part of the work of the next move, which must be a seek for key.
func (it *Iterator) Stride(key []byte) {
	if it.err != nil {
		return
	}
	s := &it.seeking
	switch s.strides {
	case 0:
		s.group, it.err = it.descend(it.rootBlock, key, it.rootBlock-it.dataBlocks, it.access)
		it.prefetchNode(s.group)
	case 1:
		var child int
		child, it.err = it.descend(it.dataBlocks+s.group, key, it.dataBlocks-s.group*it.fanOut, it.access)
		if it.err == nil {
			it.number = s.group*it.fanOut + child
			it.block, it.err = it.reader.block(it.number, it.access)
		}
		if it.err == nil && len(it.block) > 0 {
			prefetch.At(&it.block[0], typicalHeadBytes)
			prefetch.Ahead(&it.block[0], len(it.block)-typicalTrailerBytes, typicalTrailerBytes)
		}
	case 2:
		if it.open(it.number, it.block) {
			prefetch.Each(it.block, it.restarts)
			if it.anchored == 0 && it.keyBytes > typicalHeadBytes/2*it.reader.rows { // so a key ends in the next line
				prefetch.Each(it.block[min(typicalHeadBytes, len(it.block)):], it.restarts)
			}
		}
	}
	s.strides++
}

// A block of more rows than this has several in each group.
const narrowBlockRows = 64

const typicalHeadBytes, typicalTrailerBytes = 48, 80

// prefetchNode asks for the heads of a node, and its part of the directory.
func (it *Iterator) prefetchNode(group int) {
	if node := it.trustedBlock(it.dataBlocks + group); node != nil {
		prefetch.Bytes(node[:min(len(node), nodeHeaderBytes+typicalHeadBytes+8*it.fanOut)])
		prefetch.At(&it.Mapped[it.pagesOffset+4*directoryIndex(group*it.fanOut)], 4*it.fanOut)
	}
}

// seek enters the block where key belongs. It returns the offset of the first row
// there that is not before key, and leaves restart at the last one not after it.
func (it *Iterator) seek(key []byte) (at int, ok bool) {
	s := &it.seeking
	it.key = key
	if it.err == nil && (s.strides > 0 || !it.staysNear()) {
		for s.strides < Strides && it.err == nil {
			it.Stride(key)
		}
		if it.err == nil {
			s.near = s.file == it.meta.Ref.Number && uint(it.number-s.block) <= 1
			s.file, s.block = it.meta.Ref.Number, it.number
			it.restart, it.err = it.findRestart(it.restarts)
		}
	}
	if it.err == nil {
		var found row.Row
		if it.reader.rows > narrowBlockRows*it.dataBlocks { // the group, and what a scan reads first
			prefetch.Ahead(&it.block[0], it.restarts.offset(it.restart), readAheadBytes/2)
		}
		at, _, it.err = it.walk(it.restarts.offset(it.restart), &found)
	}
	it.key, s.strides = nil, 0
	it.startWalk()
	return at, it.err == nil
}

// staysNear tries the block of the last seek, if seeks are coming close together, and
// reports whether the key lies between two of its restarts.
func (it *Iterator) staysNear() bool {
	s := &it.seeking
	if !s.near || s.file != it.meta.Ref.Number || s.block >= it.dataBlocks {
		return false
	}
	s.near = false // first, since the block may fault
	if it.enter(s.block) {
		it.restart, it.err = it.findRestart(it.restarts)
		s.near = it.restart > 0 && it.restart < it.restarts.count()-1
	}
	it.err = nil // a failure is met again if the key does belong there
	return s.near
}
