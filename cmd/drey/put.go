package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/internal/cli"
)

type putCommand struct {
	*app
	data        codec
	bucket      bucketPath
	compression compressionFlag
	ttl         lifetime
}

func newPutCommand(a *app) *cobra.Command {
	c := &putCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "put STORE KEY [VALUE]",
		Short: "Set the value of a key",
		Long: `Set the value of a key, creating the store and the bucket if need be.
Without VALUE, or with -, the value is all of standard input, of any size.`,
		Example: `  drey put app.drey user/ada "Ada Lovelace"
  drey put app.drey logo --ttl 7d < logo.png
  drey put app.drey -- balance -12`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd.Context(), args[0], args[1], args[2:])
		},
	}
	cmd.Flags().Var(&c.ttl, "ttl", "let the key expire after this long, such as 90s, 1h30m or 7d")
	addBucketFlag(cmd, &c.bucket)
	c.data.addFlag(cmd)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *putCommand) run(ctx context.Context, dir, keyArgument string, valueArguments []string) error {
	key, err := c.data.decodeKey(keyArgument)
	if err != nil {
		return err
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	// The store stays closed until a small value is here: its source may be slow, or
	// another drey that uses the same store.
	value, err := c.beginValue(ctx, valueArguments)
	if err != nil {
		return explainInput(err)
	}
	return s.createOrChange(func(db *drey.DB) error {
		if err := value.Finish(ctx, db); err != nil {
			return explainInput(err)
		}
		return update(ctx, db, c.bucket.create, func(bucket drey.Bucket) error {
			return value.Put(bucket, key, time.Now(), time.Duration(c.ttl))
		})
	})
}

func (c *putCommand) beginValue(ctx context.Context, arguments []string) (content.Input, error) {
	if len(arguments) > 0 && arguments[0] != "-" {
		value, err := c.data.decode("VALUE", []byte(arguments[0]))
		return content.Small(value), err
	}
	if c.stdinTerminal {
		c.tell("type the value, and end it with Ctrl-D (on Windows, Ctrl-Z and Enter)")
	}
	if c.data.hex {
		return content.Begin(ctx, cli.NewHexReader(c.stdin), nil)
	}
	return content.Begin(ctx, c.stdin, nil)
}

// explainInput says so if it is standard input that has failed.
func explainInput(err error) error {
	if notHex, ok := errors.AsType[cli.NotHexError](err); ok {
		return usagef("standard input is not hex: %w", notHex)
	}
	if _, ok := errors.AsType[content.SourceError](err); ok || errors.Is(err, context.Canceled) {
		return fmt.Errorf("standard input: %w; nothing was stored", err)
	}
	return err
}
