package jsonl

import (
	"bufio"
	"strconv"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
)

// Export writes top and every bucket inside it, with paths that start below top.
// It does not flush out.
func Export(out *bufio.Writer, tx drey.Tx, top drey.Bucket) (Totals, error) {
	e := exporter{out: out, tx: tx}
	err := e.bucket(top, nil)
	return e.totals, err
}

// ExportKeys writes a range of one bucket's keys, and neither its sequence nor the
// buckets inside it. It does not flush out.
func ExportKeys(out *bufio.Writer, tx drey.Tx, bucket drey.Bucket, keys drey.Range) (Totals, error) {
	e := exporter{out: out, tx: tx}
	err := e.keys(bucket, nil, keys)
	return e.totals, err
}

type exporter struct {
	out    *bufio.Writer
	tx     drey.Tx
	totals Totals
}

func (e *exporter) bucket(bucket drey.Bucket, path [][]byte) error {
	if err := e.heading(bucket, path); err != nil {
		return err
	}
	if err := e.keys(bucket, path, drey.Range{}); err != nil {
		return err
	}
	for names := bucket.Buckets(); names.Next(); {
		child, err := bucket.Bucket(string(names.Key()))
		if err != nil {
			return err
		}
		if err := e.bucket(child, append(path, names.Key())); err != nil {
			return err
		}
	}
	return e.tx.Err()
}

func (e *exporter) keys(bucket drey.Bucket, path [][]byte, keys drey.Range) error {
	for cursor := bucket.Cursor(keys); cursor.Next(); {
		value, err := content.At(e.tx, bucket, cursor)
		if err != nil {
			return err
		}
		expiry, err := bucket.Expiry(cursor.Key())
		if err != nil {
			return err
		}
		if err := Begin(e.out, false).path(path).Bytes("key", cursor.Key()).Value("value", value).Expiry(expiry).End(); err != nil {
			return err
		}
		e.totals.Keys++
		e.totals.ValueBytes += value.Size()
	}
	return e.tx.Err()
}

// heading writes a line for the bucket itself, unless other lines imply all of it.
func (e *exporter) heading(bucket drey.Bucket, path [][]byte) error {
	switch sequence, err := bucket.Sequence(); {
	case err != nil:
		return err
	case sequence > 0:
		return Begin(e.out, false).path(path).Literal("sequence", strconv.FormatUint(sequence, 10)).End()
	case len(path) > 0 && !bucket.Cursor(drey.Range{}).First() && !bucket.Buckets().First():
		return Begin(e.out, false).path(path).End()
	}
	return nil
}

// The field of the line that ends a failed export.
const failureField = "export_failed"

// MarkFailed ends an export that cannot be taken back with a line that Import
// refuses, or the next command of a pipeline would take a part for the whole.
func MarkFailed(out *bufio.Writer, cause error) error {
	return Begin(out, false).Text(failureField, cause.Error()).End()
}
