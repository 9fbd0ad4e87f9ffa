package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

type scanCommand struct {
	*app
	data   codec
	bucket bucketPath
	bounds rangeFlags

	limit                   int64
	reverse, keysOnly, null bool
}

func newScanCommand(a *app) *cobra.Command {
	c := &scanCommand{app: a, data: codec{console: &a.console}, bounds: rangeFlags{orderHint: ", also with --reverse"}}
	cmd := &cobra.Command{
		Use:   "scan STORE",
		Short: "List keys and values in order",
		Long: `List keys and values in order, as key, tab, value, newline. Piped bytes are
exact, so use --json or --hex if the data may hold tabs or newlines.`,
		Example: "  drey scan app.drey --prefix user/ --reverse --limit 10",
		Args:    argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("limit") {
				c.limit = math.MaxInt64
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	c.bounds.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&c.reverse, "reverse", "r", false, "go from the last key to the first")
	flags.VarP((*count)(&c.limit), "limit", "n", "stop after this `number` of keys")
	flags.BoolVarP(&c.keysOnly, "keys-only", "k", false, "read and print no values")
	flags.BoolVarP(&c.null, "null", "0", false, "end each row with NUL instead of a newline, for xargs -0")
	addBucketFlag(cmd, &c.bucket)
	c.data.addFlag(cmd)
	return cmd
}

func (c *scanCommand) run(ctx context.Context, dir string) error {
	if c.null && c.json {
		return usagef("--null and --json exclude each other")
	}
	keys, err := c.bounds.keyRange(&c.data)
	if err != nil {
		return err
	}
	return c.view(ctx, dir, c.bucket, func(tx drey.Tx, bucket drey.Bucket) error {
		cursor := bucket.Cursor(keys)
		step := cursor.Next
		if c.reverse {
			step = cursor.Prev
		}
		for left := c.limit; left > 0 && step(); left-- {
			if err := c.printRow(tx, bucket, cursor); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *scanCommand) printRow(tx drey.Tx, bucket drey.Bucket, cursor *drey.Cursor) (err error) {
	key := cursor.Key()
	var value content.Value
	if !c.keysOnly {
		value, err = content.At(tx, bucket, cursor)
	}
	switch {
	case err != nil:
		return err
	case c.json && c.keysOnly:
		return c.data.beginJSON().Bytes("key", key).End()
	case c.json:
		return c.data.printJSONRow(bucket, key, value)
	}
	c.data.printBytes(key, escape.Field)
	if !c.keysOnly {
		_ = c.out.WriteByte('\t')
		if _, err := c.data.printValue(value, escape.Field); err != nil {
			return err
		}
	}
	if c.null {
		return c.out.WriteByte(0)
	}
	return c.out.WriteByte('\n')
}
