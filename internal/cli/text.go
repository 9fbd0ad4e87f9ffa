package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ToUTF8 is NewTextReader for the whole of a small file, and drops a byte-order
// mark. It returns content as it is if that only begins like UTF-16.
func ToUTF8(content []byte) []byte {
	text, err := io.ReadAll(NewTextReader(bytes.NewReader(content)))
	if err != nil {
		return content
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}

// NewTextReader decodes UTF-16, which Windows PowerShell's > writes, and passes
// anything else as it is. A byte-order mark comes out as U+FEFF. The first call
// of from.Read happens before it returns.
//
// unicode.BOMOverride would do neither of two things that the commands promise.
// UTF-16 needs no mark, since the text begins with ASCII and so with a zero half.
// And invalid UTF-16 is an error, and is never replaced by U+FFFD.
func NewTextReader(from io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(from, 64<<10)
	start, err := buffered.Peek(2)
	var order unicode.Endianness
	switch {
	case err != nil:
		return io.MultiReader(bytes.NewReader(start), failedReader{err})
	case string(start) == "\xff\xfe" || start[0] != 0 && start[1] == 0:
		order = unicode.LittleEndian
	case string(start) == "\xfe\xff" || start[0] == 0 && start[1] != 0:
		order = unicode.BigEndian
	default:
		return buffered
	}
	codec := unicode.UTF16(order, unicode.IgnoreBOM)
	return transform.NewReader(buffered, strictDecoder{decoder: codec.NewDecoder(), encoder: codec.NewEncoder()})
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

var errUTF16 = errors.New("the UTF-16 text has half of a character; the file is damaged or cut short")

// strictDecoder fails where its decoder would put U+FFFD for invalid input. It
// tells that from a real U+FFFD by encoding the text again.
type strictDecoder struct {
	transform.NopResetter
	decoder, encoder transform.Transformer
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.decoder.Transform(dst, src, atEOF)
	if !bytes.Contains(dst[:written], []byte(string(utf8.RuneError))) {
		return written, read, err
	}
	again, _, encodeErr := transform.Bytes(d.encoder, dst[:written])
	if encodeErr != nil {
		return 0, 0, encodeErr
	}
	if bytes.Equal(again, src[:read]) {
		return written, read, err
	}
	// What lies before the fault still comes out, so that its line is known.
	valid := 0
	for valid+2 <= read && bytes.Equal(again[valid:valid+2], src[valid:valid+2]) {
		valid += 2
	}
	written, read, _ = d.decoder.Transform(dst, src[:valid], true)
	return written, read, errUTF16
}
