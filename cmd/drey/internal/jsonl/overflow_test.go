package jsonl

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
)

// loadStaging imports text, and stages the values that are over a piece.
func loadStaging(t *testing.T, text string) (tx drey.Tx, staged int, err error) {
	db, tx := beginIn(t)
	stage := func(from io.Reader) (content.Input, error) {
		staged++
		return content.Stage(t.Context(), db, from)
	}
	_, err = importStaging(tx.Root(), strings.NewReader(text), noKeys(), ImportOptions{Started: now, Stage: stage}, pieceBytes)
	return tx, staged, err
}

// Characters of three and four bytes lie across every edge of a piece or a chunk.
var longText = "a" + strings.Repeat("€😀", 3*pieceBytes/7)

func TestLongValuesAreStreamedBothWays(t *testing.T) {
	binary := longText + "\x00"
	text := `{"key":"a","value":"` + longText + `","expiry":"2030-01-01T00:00:00.5Z"}
{"key":"b","value_base64":"` + base64.StdEncoding.EncodeToString([]byte(binary)) + `","expiry_ms":4611686018427387904}
{"key":"c","value":"short"}
`
	lapsed := `{"value_hex":"` + hex.EncodeToString([]byte(binary)) + `","key":"d","expiry":"2020-01-01T00:00:00Z"}`
	tx, staged, err := loadStaging(t, text+lapsed)
	must(t, err)
	if got := string(export(t, tx)); staged != 3 || got != text {
		t.Errorf("staged %d values, and exported %d bytes for %d", staged, len(got), len(text))
	}
}

func TestFaultInALongValueIsReported(t *testing.T) {
	for ending, want := range map[string]error{"\xff\"}": errNotUTF8, "\xe2\"}": errNotUTF8, "\n": errLineEnds, "": errLineEnds} {
		if _, staged, err := loadStaging(t, `{"key":"a","value":"`+longText+ending); staged != 1 || !errors.Is(err, want) {
			t.Errorf("%q gave %v, after staging %d values", ending, err, staged)
		}
	}
	full := func(io.Reader) (content.Input, error) { return content.Input{}, drey.ErrNoSpace }
	_, err := importStaging(begin(t).Root(), io.MultiReader(strings.NewReader(`{"value":"`), endless('1')), noKeys(), ImportOptions{Stage: full}, pieceBytes)
	if !errors.Is(err, drey.ErrNoSpace) {
		t.Errorf("a full disk gave %v", err)
	}
}
