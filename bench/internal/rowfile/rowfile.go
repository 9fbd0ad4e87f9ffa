// Package rowfile keeps a data set that cannot be derived from an index in a
// file, so that one process can make it and others can map it.
//
// The file holds the rows in the order of a load, each after the lengths of its
// key and value; then the offsets of the rows in the order of their keys; then
// their count and their bytes; and last a checksum of all that.
package rowfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"slices"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/system"
)

// Row is a key and its value.
type Row struct{ Key, Value []byte }

const (
	lengthsSize  = 4 + 4
	offsetSize   = 8
	totalsSize   = 8 + 8
	checksumSize = 4
)

var littleEndian = binary.LittleEndian

// Write sorts rows, whose keys must all differ, and saves them in the random
// order that seed picks. The file appears whole or not at all.
func Write(path string, rows []Row, seed uint64) error {
	slices.SortFunc(rows, func(a, b Row) int { return bytes.Compare(a.Key, b.Key) })
	total := 0
	for _, row := range rows {
		total += len(row.Key) + len(row.Value)
	}
	content := make([]byte, 0, total+len(rows)*(lengthsSize+offsetSize)+totalsSize+checksumSize)
	order, offsets := data.NewShuffle(seed, len(rows)), make([]byte, len(rows)*offsetSize)
	for i := range rows {
		id := order.At(i)
		littleEndian.PutUint64(offsets[id*offsetSize:], uint64(len(content)))
		content = littleEndian.AppendUint32(content, uint32(len(rows[id].Key)))
		content = littleEndian.AppendUint32(content, uint32(len(rows[id].Value)))
		content = append(append(content, rows[id].Key...), rows[id].Value...)
	}
	content = littleEndian.AppendUint64(append(content, offsets...), uint64(len(rows)))
	content = littleEndian.AppendUint64(content, uint64(total))
	content = littleEndian.AppendUint32(content, crc32.ChecksumIEEE(content))
	if err := os.WriteFile(path+".new", content, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// File is an open data set. The bytes of its rows never change, and are valid until Close.
type File struct {
	Count int
	Bytes int64 // It counts keys and values only.

	rows, offsets []byte
	release       func() error
}

// Open maps a file. Checking it reads every page, so that no timed work that
// follows waits for the disk on the harness's account.
func Open(path string) (*File, error) {
	content, release, err := system.Map(path)
	if err != nil {
		return nil, err
	}
	checksum := len(content) - checksumSize
	totals := checksum - totalsSize
	if totals < 0 || crc32.ChecksumIEEE(content[:checksum]) != littleEndian.Uint32(content[checksum:]) {
		return nil, errors.Join(fmt.Errorf("the data set in %s is damaged", path), release())
	}
	count := int(littleEndian.Uint64(content[totals:]))
	offsets := totals - count*offsetSize
	return &File{count, int64(littleEndian.Uint64(content[totals+8:])), content[:offsets], content[offsets:totals], release}, nil
}

// At returns the row that has id rows with smaller keys.
func (f *File) At(id int) Row { return rowAt(f.rows[littleEndian.Uint64(f.offsets[id*offsetSize:]):]) }

// Shuffled returns every row in the order of a load. That is the order of the
// file, so the harness adds no cache misses to the store's.
func (f *File) Shuffled() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for rest := f.rows; len(rest) > 0; {
			row := rowAt(rest)
			if !yield(row) {
				return
			}
			rest = rest[lengthsSize+len(row.Key)+len(row.Value):]
		}
	}
}

func rowAt(b []byte) Row {
	value := lengthsSize + littleEndian.Uint32(b)
	end := value + littleEndian.Uint32(b[4:])
	return Row{b[lengthsSize:value:value], b[value:end:end]}
}

// Close unmaps the file.
func (f *File) Close() error { return f.release() }
