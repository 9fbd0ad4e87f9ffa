package escape

import (
	"errors"
	"strconv"
	"strings"

	"github.com/dreydb/drey/internal/cli"
)

// JoinPath spells a path of buckets as outer/inner, with backslash escapes for
// any other byte of a name.
func JoinPath(names []string) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = Bucket.String(name)
	}
	return strings.Join(spelled, "/")
}

// SplitPath undoes JoinPath, for a path of at least one name.
func SplitPath(text string) ([]string, error) {
	var names []string
	for spelled := range strings.SplitSeq(text, "/") {
		name, err := unescape(spelled)
		if err != nil {
			return nil, err
		}
		if len(name) == 0 || len(name) > cli.MaxKeyBytes {
			return nil, errors.New(`a bucket's name has 1 to 65,535 bytes; write a slash inside one as \x2f`)
		}
		names = append(names, name)
	}
	return names, nil
}

func unescape(text string) (string, error) {
	var plain []byte
	for {
		at := strings.IndexByte(text, '\\')
		if at < 0 {
			return string(plain) + text, nil
		}
		value, multibyte, rest, err := strconv.UnquoteChar(text[at:], 0)
		if err != nil || multibyte {
			return "", errors.New(`write a backslash as \\, a slash as \x2f, and any other byte as \xNN`)
		}
		plain = append(append(plain, text[:at]...), byte(value))
		text = rest
	}
}
