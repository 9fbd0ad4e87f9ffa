package memtable

import "encoding/binary"

// A key's first row links to its newest, and each later row to the one before it.
// Each later row also has a jump further back, so that a search of n versions takes
// about 2 log n hops. The lengths of the jumps are those of a skew-binary list (Myers,
// "An applicative random-access stack"), so adding a version looks at only two others.

// A jump leads back over so many versions of a key. It is stored just before its
// row, so a key that is written once pays nothing for it.
type jump struct {
	to     ref
	length uint32
}

const jumpBytes = 2 * wordBytes

// jumpRoom returns where the jump lies of a row that is not its key's first.
func (a *arena) jumpRoom(at ref) []byte { return a.from(at - jumpBytes/wordBytes) }

func (a *arena) jump(at ref) jump {
	room := a.jumpRoom(at)
	return jump{ref(binary.LittleEndian.Uint32(room)), binary.LittleEndian.Uint32(room[wordBytes:])}
}

// newest returns the last row of the key with the given first row.
func (a *arena) newest(first ref) ref { return max(ref(a.link(first).Load()), first) }

// appendVersion adds a row to the key with the given first row.
func (a *arena) appendVersion(first ref, encoded []byte) {
	previous := a.newest(first)
	back := jump{previous, 1}
	if previous != first {
		if near := a.jump(previous); near.to != first {
			if far := a.jump(near.to); far.length == near.length {
				back = jump{far.to, 1 + near.length + far.length}
			}
		}
	}
	added := a.append(encoded, jumpBytes)
	room := a.jumpRoom(added)
	binary.LittleEndian.PutUint32(room, uint32(back.to))
	binary.LittleEndian.PutUint32(room[wordBytes:], back.length)
	a.link(added).Store(uint32(previous))
	a.link(first).Store(uint32(added))
}

// versionBefore goes back from a row to the newest of its key that lies before end,
// of which there must be one. It also returns how many hops that took.
func (a *arena) versionBefore(from, end ref) (version ref, hops int) {
	for version = from; version >= end; hops++ {
		if far := a.jump(version).to; far >= end {
			version = far
		} else {
			version = ref(a.link(version).Load())
		}
	}
	return version, hops
}
