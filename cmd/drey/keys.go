package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

func (a *app) getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get STORE KEY",
		Short: "Print the value of a key",
		Long:  "Print the value of a key. A pipe or a file gets the exact bytes, with no newline added.",
		Args:  argumentsInUse,
		RunE:  func(cmd *cobra.Command, args []string) error { return a.get(cmd.Context(), args[0], args[1]) },
	}
	a.addBucketFlag(cmd)
	a.addHexFlag(cmd)
	return cmd
}

func (a *app) get(ctx context.Context, dir, keyArgument string) error {
	key, err := a.decodeKey(keyArgument)
	if err != nil {
		return err
	}
	return a.view(ctx, dir, func(_ drey.Tx, bucket drey.Bucket) error {
		value, err := bucket.Get(key)
		switch {
		case errors.Is(err, drey.ErrNotFound):
			return withCode(cli.ExitNotFound, fmt.Errorf("key %s not found", escape.Quote(keyArgument)))
		case err != nil:
			return err
		case a.json:
			return a.printJSONRow(bucket, key, value)
		}
		a.printBytes(value, escape.Document)
		if a.hex || a.stdoutTerminal && !bytes.HasSuffix(value, []byte("\n")) {
			return a.out.WriteByte('\n')
		}
		return nil
	})
}

func (a *app) printJSONRow(bucket drey.Bucket, key, value []byte) error {
	expiry, err := bucket.Expiry(key)
	if err != nil {
		return err
	}
	return a.beginJSON().Bytes("key", key).Bytes("value", value).Expiry(expiry).End()
}

func (a *app) putCommand() *cobra.Command {
	var ttl lifetime
	cmd := &cobra.Command{
		Use:   "put STORE KEY [VALUE]",
		Short: "Set the value of a key",
		Long: `Set the value of a key, creating the store and the bucket if need be.
Without VALUE, or with -, the value is all of standard input.`,
		Example: `  drey put app.drey user/ada "Ada Lovelace"
  drey put app.drey logo --ttl 7d < logo.png
  drey put app.drey -- balance -12`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.put(cmd.Context(), args[0], args[1], args[2:], time.Duration(ttl))
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "let the key expire after this long, such as 90s, 1h30m or 7d")
	a.addBucketFlag(cmd)
	a.addHexFlag(cmd)
	a.addCompressionFlag(cmd)
	return cmd
}

func (a *app) put(ctx context.Context, dir, keyArgument string, valueArguments []string, ttl time.Duration) error {
	key, err := a.decodeKey(keyArgument)
	if err != nil {
		return err
	}
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	// The store stays closed until the value is here: its source may be slow,
	// or another drey that reads the same store.
	value, err := a.valueToPut(ctx, valueArguments)
	if err != nil {
		return err
	}
	return s.createOrChange(func(db *drey.DB) error {
		return update(ctx, db, a.bucket.create, func(bucket drey.Bucket) error {
			if ttl > 0 {
				return bucket.PutTTL(key, value, ttl)
			}
			return bucket.Put(key, value)
		})
	})
}

func (a *app) valueToPut(ctx context.Context, arguments []string) ([]byte, error) {
	if len(arguments) > 0 && arguments[0] != "-" {
		return a.decode("VALUE", []byte(arguments[0]))
	}
	if a.stdinTerminal {
		a.tell("type the value, and end it with Ctrl-D (on Windows, Ctrl-Z and Enter)")
	}
	limit := int64(cli.MaxValueBytes)
	if a.hex {
		limit *= 3 // two digits and a space
	}
	text, err := cli.Await(ctx, func() ([]byte, error) { return readValue(a.stdin, nil, limit) })
	if err != nil {
		return nil, fmt.Errorf("standard input: %w; nothing was stored", err)
	}
	return a.decode("standard input", text)
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete STORE KEY...",
		Short: "Delete keys",
		Long:  "Delete keys, in one transaction. A missing key is no error.",
		Args:  argumentsInUse,
		RunE:  func(cmd *cobra.Command, args []string) error { return a.delete(cmd.Context(), args[0], args[1:]) },
	}
	a.addBucketFlag(cmd)
	a.addHexFlag(cmd)
	a.addCompressionFlag(cmd)
	return cmd
}

func (a *app) delete(ctx context.Context, dir string, keyArguments []string) error {
	keys := make([][]byte, len(keyArguments))
	for i, argument := range keyArguments {
		var err error
		if keys[i], err = a.decodeKey(argument); err != nil {
			return err
		}
	}
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	return s.change(func(db *drey.DB) error {
		return update(ctx, db, a.bucket.find, func(bucket drey.Bucket) error {
			for _, key := range keys {
				if err := bucket.Delete(key); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
