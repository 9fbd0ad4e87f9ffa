package main

import (
	"encoding/hex"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
	"github.com/dreydb/drey/internal/cli"
)

// codec reads keys and values from the user and prints them, as they are or in hex.
type codec struct {
	console *console
	hex     bool
}

func (c *codec) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.hex, "hex", "x", false, "keys and values are in hex, going in and coming out")
}

// decode returns the bytes that the user means by text, which is hex under --hex.
func (c *codec) decode(name string, text []byte) ([]byte, error) {
	if !c.hex {
		return text, nil
	}
	decoded, err := cli.DecodeHex(text)
	if err != nil {
		return nil, usagef("%s is not hex: %w", name, err)
	}
	return decoded, nil
}

func (c *codec) decodeKey(argument string) ([]byte, error) {
	key, err := c.decode("KEY", []byte(argument))
	if err == nil && (len(key) == 0 || len(key) > cli.MaxKeyBytes) {
		return nil, usagef("KEY has %d bytes; a key has 1 to 65,535", len(key))
	}
	return key, err
}

// printBytes prints a key or a value outside JSON.
func (c *codec) printBytes(data []byte, onTerminal escape.Style) {
	switch {
	case c.hex:
		_, _ = hex.NewEncoder(c.console.out).Write(data) // The writer keeps the error.
	case c.console.stdoutTerminal:
		onTerminal.Write(c.console.out, data)
	default:
		_, _ = c.console.out.Write(data)
	}
}

// printValue is printBytes for a value of any size. It returns the last byte, if any.
func (c *codec) printValue(value content.Value, onTerminal escape.Style) (last byte, err error) {
	err = value.EachText(func(chunk []byte) error {
		if len(chunk) > 0 {
			last = chunk[len(chunk)-1]
		}
		c.printBytes(chunk, onTerminal)
		_, err := c.console.out.Write(nil) // which gives the first error of any write
		return err
	})
	return last, err
}

// beginJSON starts a line that may hold keys or values.
func (c *codec) beginJSON() *jsonl.Line { return jsonl.Begin(c.console.out, c.hex) }

func (c *codec) printJSONRow(bucket drey.Bucket, key []byte, value content.Value) error {
	expiry, err := bucket.Expiry(key)
	if err != nil {
		return err
	}
	return c.beginJSON().Bytes("key", key).Value("value", value).Expiry(expiry).End()
}
