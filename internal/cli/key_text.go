package cli

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

const encryptionKeyBytes = 32

var (
	printableText = regexp.MustCompile(`^[ -~\t\r\n]*$`)
	onlyHexDigits = regexp.MustCompile(`^[[:xdigit:]]*$`)
	commentLine   = regexp.MustCompile(`(?m)^[ \t]*#[^\r\n]*`)
)

// ParseKey reads a store's key as editors, shells and key generators save one.
// Its errors never repeat the content.
func ParseKey(content []byte) ([]byte, error) {
	if key, ok := rawKey(content); ok {
		return key, nil
	}
	text := ToUTF8(content)
	if key, ok := rawKey(text); ok && printableText.Match(text) {
		return key, nil
	}
	key, err := DecodeSavedHex(text)
	switch {
	case len(key) == encryptionKeyBytes:
		return key, nil
	case !printableText.Match(text):
		err = fmt.Errorf("it has %d bytes and is not hex", len(content))
	case err == nil && len(key) == 0:
		err = errors.New("it is empty")
	case err == nil:
		err = fmt.Errorf("it has %d hex digits", 2*len(key))
	}
	return nil, fmt.Errorf("%w; a key is 64 hex digits or 32 raw bytes, and 'openssl rand -hex 32' makes one", err)
}

// rawKey returns the 32 bytes of content, which a line ending may follow.
func rawKey(content []byte) (key []byte, ok bool) {
	if len(content) < encryptionKeyBytes {
		return nil, false
	}
	key, ending := content[:encryptionKeyBytes], string(content[encryptionKeyBytes:])
	switch {
	case ending != "" && ending != "\n" && ending != "\r\n":
		return nil, false
	case printableText.Match(key) && bytes.ContainsAny(key, "\r\n"):
		return nil, false // shorter text, which its line ending happens to fill up
	case ending != "" && onlyHexDigits.Match(key):
		return nil, false // more likely half of a key in hex
	}
	return key, true
}

// DecodeSavedHex is DecodeHex for text that may have comments, quotes and colons.
func DecodeSavedHex(text []byte) ([]byte, error) {
	text = bytes.TrimSpace(commentLine.ReplaceAll(text, nil))
	return DecodeHex(bytes.ReplaceAll(bytes.Trim(text, `"'`), []byte(":"), nil))
}
