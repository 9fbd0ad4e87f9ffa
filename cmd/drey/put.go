package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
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
Without VALUE, or with -, the value is all of standard input.`,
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
	// The store stays closed until the value is here: its source may be slow,
	// or another drey that reads the same store.
	value, err := c.valueToPut(ctx, valueArguments)
	if err != nil {
		return err
	}
	return s.createOrChange(func(db *drey.DB) error {
		return update(ctx, db, c.bucket.create, func(bucket drey.Bucket) error {
			if c.ttl > 0 {
				return bucket.PutTTL(key, value, time.Duration(c.ttl))
			}
			return bucket.Put(key, value)
		})
	})
}

func (c *putCommand) valueToPut(ctx context.Context, arguments []string) ([]byte, error) {
	if len(arguments) > 0 && arguments[0] != "-" {
		return c.data.decode("VALUE", []byte(arguments[0]))
	}
	if c.stdinTerminal {
		c.tell("type the value, and end it with Ctrl-D (on Windows, Ctrl-Z and Enter)")
	}
	limit := int64(cli.MaxValueBytes)
	if c.data.hex {
		limit *= 3 // two digits and a space
	}
	text, err := cli.Await(ctx, func() ([]byte, error) { return readValue(c.stdin, nil, limit) })
	if err != nil {
		return nil, fmt.Errorf("standard input: %w; nothing was stored", err)
	}
	return c.data.decode("standard input", text)
}
