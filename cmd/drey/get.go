package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

type getCommand struct {
	*app
	data   codec
	bucket bucketPath
}

func newGetCommand(a *app) *cobra.Command {
	c := &getCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "get STORE KEY",
		Short: "Print the value of a key",
		Long:  "Print the value of a key. A pipe or a file gets the exact bytes, with no newline added.",
		Args:  argumentsInUse,
		RunE:  func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	addBucketFlag(cmd, &c.bucket)
	c.data.addFlag(cmd)
	return cmd
}

func (c *getCommand) run(ctx context.Context, dir, keyArgument string) error {
	key, err := c.data.decodeKey(keyArgument)
	if err != nil {
		return err
	}
	return c.view(ctx, dir, c.bucket, func(_ drey.Tx, bucket drey.Bucket) error {
		value, err := content.Of(bucket, key)
		switch {
		case errors.Is(err, drey.ErrNotFound):
			return withCode(cli.ExitNotFound, fmt.Errorf("key %s not found", escape.Quote(keyArgument)))
		case err != nil:
			return err
		case c.json:
			return c.data.printJSONRow(bucket, key, value)
		}
		last, err := c.data.printValue(value, escape.Document)
		if err == nil && (c.data.hex || c.stdoutTerminal && last != '\n') {
			return c.out.WriteByte('\n')
		}
		return err
	})
}
