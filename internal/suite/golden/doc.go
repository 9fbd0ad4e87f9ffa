// Package golden holds the store to reading what every version of the format
// wrote, and to leaving a newer version untouched. The stores are in
// testdata/golden at the repository's root, and never change.
//
// After raising manifest.FormatVersion, add that version's set:
//
//	go test ./internal/suite/golden -run WriteGolden -write-golden
package golden
