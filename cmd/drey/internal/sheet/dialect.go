package sheet

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dreydb/drey/cmd/drey/internal/fieldname"
)

// dialect is how a file separates its cells.
type dialect struct {
	delimiter rune
	padded    bool // spaces follow each delimiter, and are no part of the next cell
}

// delimiters are those that need no flag.
const delimiters = ",;\t|"

// IsDelimiter reports whether r can separate cells.
func IsDelimiter(r rune) bool { return !strings.ContainsRune("\x00\"\r\n\uFFFD", r) }

func (d dialect) newReader(from io.Reader) *csv.Reader {
	r := csv.NewReader(from)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = d.delimiter, -1, true
	r.TrimLeadingSpace = d.padded
	r.LazyQuotes = true // for 12" pizza; checkQuotes refuses all else that this lets through
	return r
}

// sepLine is how a file tells Excel its delimiter. Saved again, it may gain quotes and
// empty cells.
var sepLine = regexp.MustCompile(`^\n*"?(?i:sep)=(.)"?[,;\t ]*(?:\n|$)`)

// cutSepLine returns the delimiter that start declares, if any, and the text up to the
// end of that line.
func cutSepLine(start string) (delimiter rune, line string) {
	match := sepLine.FindStringSubmatch(start)
	if match == nil {
		return 0, ""
	}
	delimiter, _ = utf8.DecodeRuneInString(match[1])
	if !IsDelimiter(delimiter) {
		return 0, ""
	}
	return delimiter, match[0]
}

// findDialect reads the header in start. Unless the delimiter is known, it is the one that
// gives the header a column for the key, so no cell of data has a say in it.
func findDialect(start string, known rune, keyField string) (dialect, error) {
	delimiter := known
	if delimiter == 0 {
		var err error
		delimiter, err = findDelimiter(start, cmp.Or(keyField, "key"))
		if err != nil {
			return dialect{}, err
		}
	}
	names := firstRow(start, dialect{delimiter: delimiter})
	unpadded := func(name string) bool { return name != "" && name[0] != ' ' }
	padded := len(names) > 1 && !isBlank(names[1]) && !slices.ContainsFunc(names[1:], unpadded)
	// The reader would take an empty cell's delimiter for padding, if that is a blank too.
	return dialect{delimiter: delimiter, padded: padded && !isBlank(string(delimiter))}, nil
}

func findDelimiter(start, keyColumn string) (rune, error) {
	var fitting []rune
	widest, mostNames := ',', 1
	for _, delimiter := range delimiters {
		names := firstRow(start, dialect{delimiter: delimiter, padded: delimiter != '\t'})
		if key, _ := fieldname.Find(names, keyColumn); key >= 0 && len(names) > 1 {
			fitting = append(fitting, delimiter)
		}
		if len(names) > mostNames {
			widest, mostNames = delimiter, len(names)
		}
	}
	switch len(fitting) {
	case 0: // There is one column, or else the message should list the likeliest ones.
		return widest, nil
	case 1:
		return fitting[0], nil
	}
	return 0, fmt.Errorf("either %q or %q may separate the header's columns; choose with --delimiter", fitting[0], fitting[1])
}

// firstRow returns the first row that is not blank, as far as start has it.
func firstRow(start string, d dialect) []string {
	for rows := d.newReader(strings.NewReader(start)); ; {
		cells, err := rows.Read()
		if err != nil || !allBlank(cells) {
			return cells
		}
	}
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}
