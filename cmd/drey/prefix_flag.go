package main

import (
	"errors"

	"github.com/dreydb/drey"
)

// prefixFlag is a --prefix that may be absent but not empty. An empty one would match
// every key, and is usually a shell variable that was not set.
type prefixFlag string

func (*prefixFlag) Type() string     { return "bytes" }
func (p *prefixFlag) String() string { return string(*p) }

func (p *prefixFlag) Set(text string) error {
	if text == "" {
		return errors.New("an empty prefix would match every key")
	}
	*p = prefixFlag(text)
	return nil
}

// keyRange returns the keys that have the prefix, which are all if it is absent.
func (p *prefixFlag) keyRange(data *codec) (drey.Range, error) {
	prefix, err := data.decode("--prefix", []byte(*p))
	if err == nil && *p != "" && len(prefix) == 0 {
		err = usagef("--prefix has no digits, and an empty prefix would match every key")
	}
	return drey.Prefix(prefix), err
}
