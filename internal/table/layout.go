package table

import "encoding/binary"

// version is that of the tables that are written. See version1.go for the other.
const version = 2

const (
	pageBytes    = 4096
	maxFileBytes = 1 << 30
)

// geometry is the sizes of a table's units.
type geometry struct {
	// Every row starts within the first 1<<offsetBits bytes of its block.
	offsetBits uint
	// fanOut is the most children that a node of the block index has.
	fanOut int
	// A directory page is the offsets, u32, of so many blocks and of the end of the last.
	directoryPageBytes, blocksPerPage int
	hashPageBytes, bucketsPerPage     int
}

// A unit that is read in place costs nothing once it is verified, so it is as large
// as the system's page. One that is encrypted is opened at every read, so it is small.
const largeBlocksPerPage, largeBucketsPerPage, smallBucketsPerPage = 1007, 63, 4

var (
	largeUnits = geometry{12, 128, pageBytes, largeBlocksPerPage, pageBytes, largeBucketsPerPage}
	smallUnits = geometry{10, 256, 1024, 251, smallHashPageBytes, smallBucketsPerPage}
)

const smallHashPageBytes = smallBucketsPerPage*bucketBytes + 16

// MaxBlockBytes is the largest setting of Limits.BlockBytes.
const MaxBlockBytes = 1 << 12

func geometryOf(encrypted bool) geometry {
	if encrypted {
		return smallUnits
	}
	return largeUnits
}

func (g *geometry) small() bool { return g.hashPageBytes < pageBytes }

func (g *geometry) maxDataBlocks() int { return g.fanOut * g.fanOut }

// footer gives the size of each section, and so its place. It is sealed, and is the
// version and then these fields, u32 each. Version 1 lacks the last three.
type footer struct {
	rows        int
	dataBlocks  int
	pagesOffset int
	hashPages   int
	// anchored is 1 if any restart shares a prefix with the first key of its block.
	anchored int
	// payloadBytes is the rows' payloads as they are stored, and keyBytes their whole keys.
	payloadBytes, keyBytes int
}

func (f *footer) fields(old bool) []*int {
	all := []*int{&f.rows, &f.dataBlocks, &f.pagesOffset, &f.hashPages, &f.anchored, &f.payloadBytes, &f.keyBytes}
	if old {
		return all[:4]
	}
	return all
}

func (f *footer) append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, version)
	for _, field := range f.fields(false) {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(*field))
	}
	return dst
}

// layout is where a table's sections are.
type layout struct {
	geometry
	footer

	// These follow from the footer. Blocks and then pages are numbered as one list
	// of units.
	rootBlock, refsBlock, dictionaryBlock, blocks int
	directoryPages                                int
	hashOffset, firstHashUnit                     int
	// A row may lie in any of a ring of buckets.
	buckets, ring int
}

func (l *layout) placeBlocks(hasDictionary bool) {
	l.rootBlock = l.dataBlocks + divideUp(l.dataBlocks, l.fanOut)
	l.refsBlock = l.rootBlock + 1
	l.blocks = l.refsBlock + 1
	if hasDictionary {
		l.dictionaryBlock = l.blocks
		l.blocks++
	}
	l.directoryPages = divideUp(l.blocks, l.blocksPerPage)
}

func (l *layout) placeBuckets() {
	l.hashOffset = l.pagesOffset + l.directoryPages*l.directoryPageBytes
	l.firstHashUnit = l.blocks + l.directoryPages
	l.buckets, l.ring = l.hashPages*l.bucketsPerPage, l.bucketsPerPage
	if l.small() { // whose pages chance would often fill
		l.ring = l.buckets
	}
}

func (l *layout) units() int { return l.blocks + l.directoryPages + l.hashPages }

func divideUp(n, by int) int { return (n + by - 1) / by }

// readFooter sets the layout, unless it fails.
func (r *reader) readFooter() error {
	l, want := layout{geometry: geometryOf(r.Encrypts() && !r.old)}, uint32(version)
	if r.old {
		want = 1
	}
	fields, fileBytes := l.fields(r.old), r.meta.FileBytes
	size := int64(4 + 4*len(fields) + r.Overhead())
	stored, err := r.Unseal(fileBytes-size, size)
	if err != nil {
		return err
	}
	for i, field := range fields {
		*field = int(min(binary.LittleEndian.Uint32(stored[4+4*i:]), maxFileBytes))
	}
	l.placeBlocks(r.meta.DictionaryBytes > 0)
	end := int64(l.pagesOffset) + int64(l.directoryPages)*int64(l.directoryPageBytes) + int64(l.hashPages)*int64(l.hashPageBytes) + size
	if binary.LittleEndian.Uint32(stored) != want || l.dataBlocks == 0 || l.dataBlocks > l.maxDataBlocks() || l.hashPages == 0 ||
		end != fileBytes || end > maxFileBytes {
		return r.Corruptf("the footer is malformed")
	}
	l.placeBuckets()
	r.layout = l
	return nil
}
