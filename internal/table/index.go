package table

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/dreydb/drey/internal/row"
)

// The block index has two levels: a root, and a node for each fanOut data
// blocks. A node holds the separators between its children, each the shortest
// key that is above one child's rows and not above the next child's:
//
//	count u32 | prefix size u32 | prefix | head of each u64 | end of each u32 | suffixes
//
// The prefix is what the node's separators share, and a head is row.Head of
// what follows it. Keys with a long common start therefore seldom tie, and a
// tie is broken inside the node, without touching a data block.
const nodeHeaderBytes = 8

// A separator waits for its node as the start of the table's first key, and
// then the rest. A long prefix is so held once.
type separator struct {
	shared int
	rest   []byte
}

// newSeparator returns the shortest prefix of next that sorts after previous.
func newSeparator(first, previous, next []byte) separator {
	shared := row.SharedPrefix(first, next)
	return separator{shared, bytes.Clone(next[shared : row.SharedPrefix(previous, next)+1])}
}

// factor returns what the separators share, and what is left of each.
func factor(first []byte, separators []separator) (prefix []byte, suffixes [][]byte) {
	if len(separators) == 0 {
		return nil, nil
	}
	last := len(separators) - 1
	shared := separators[last].shared // later ones share ever less with the first key
	for _, s := range separators {
		suffixes = append(suffixes, slices.Concat(first[shared:s.shared], s.rest))
	}
	more := row.SharedPrefix(suffixes[0], suffixes[last])
	prefix = slices.Concat(first[:shared], suffixes[0][:more])
	for i := range suffixes {
		suffixes[i] = suffixes[i][more:]
	}
	return prefix, suffixes
}

func appendNode(dst, firstKey []byte, separators []separator) []byte {
	prefix, suffixes := factor(firstKey, separators)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(suffixes)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(prefix)))
	dst = append(dst, prefix...)
	for _, s := range suffixes {
		dst = binary.LittleEndian.AppendUint64(dst, row.Head(s))
	}
	end := 0
	for _, s := range suffixes {
		end += len(s)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(end))
	}
	for _, s := range suffixes {
		dst = append(dst, s...)
	}
	return dst
}

// searchNode returns the child that key belongs in.
func searchNode(node, key []byte) (child int, ok bool) {
	if len(node) < nodeHeaderBytes {
		return 0, false
	}
	count, prefixSize := binary.LittleEndian.Uint32(node), binary.LittleEndian.Uint32(node[4:])
	node = node[nodeHeaderBytes:]
	if count >= uint32(smallUnits.fanOut) || uint64(prefixSize)+12*uint64(count) > uint64(len(node)) {
		return 0, false
	}
	prefix, heads := node[:prefixSize], node[prefixSize:]
	ends, suffixes := heads[8*count:], heads[12*count:]
	switch bytes.Compare(key[:min(len(key), len(prefix))], prefix) {
	case -1:
		return 0, true
	case 1:
		return int(count), true
	}
	key = key[len(prefix):]
	head := row.Head(key)
	// Finding the first head that is not less takes no branch that depends on the key.
	low := 0
	for size := int(count); size > 0; size /= 2 {
		_, less := bits.Sub64(binary.LittleEndian.Uint64(heads[8*(low+(size-1)/2):]), head, 0)
		low += (size + 1) / 2 & -int(less)
	}
	// Those that tie are told apart by their suffixes, at ever longer steps until one is past key.
	for high, step := int(count), 1; low < high; step *= 2 {
		middle := min(low+step-1, (low+high)/2)
		before := binary.LittleEndian.Uint64(heads[8*middle:]) != head
		if !before {
			start, end := uint32(0), binary.LittleEndian.Uint32(ends[4*middle:])
			if middle > 0 {
				start = binary.LittleEndian.Uint32(ends[4*middle-4:])
			}
			if start > end || uint64(end) > uint64(len(suffixes)) {
				return 0, false
			}
			before = row.Less(key, suffixes[start:end])
		}
		if before {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, true
}

// findBlock returns the data block that key belongs in.
func (r *reader) findBlock(key []byte, access Access) (int, error) {
	group, err := r.descend(r.rootBlock, key, r.rootBlock-r.dataBlocks, access)
	if err != nil {
		return 0, err
	}
	child, err := r.descend(r.dataBlocks+group, key, r.dataBlocks-group*r.fanOut, access)
	return group*r.fanOut + child, err
}

func (r *reader) descend(block int, key []byte, children int, access Access) (int, error) {
	node, err := r.block(block, access)
	if err != nil {
		return 0, err
	}
	child, ok := searchNode(node, key)
	if !ok || child >= children {
		return 0, r.malformed(block)
	}
	return child, nil
}
