package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type countCommand struct {
	*app
	data     codec
	bucket   bucketPath
	bounds   rangeFlags
	estimate bool
}

func newCountCommand(a *app) *cobra.Command {
	c := &countCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "count STORE",
		Short: "Count keys",
		Long: `Print the exact number of keys in the root or in --bucket, without those of the
buckets inside it.

With --estimate, print about how many keys there are, a tab, and about how many
bytes they and their values have before compression. That is quick in any store.`,
		Example: "  drey count app.drey --prefix user/\n  drey count app.drey --bucket logs --estimate",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	c.bounds.addFlags(cmd)
	cmd.Flags().BoolVar(&c.estimate, "estimate", false, "print an estimate of the keys and their bytes instead")
	cmd.Flags().BoolVarP(&c.data.hex, "hex", "x", false, "--prefix, --start and --end are in hex")
	addBucketFlag(cmd, &c.bucket)
	return cmd
}

func (c *countCommand) run(ctx context.Context, dir string) error {
	keys, err := c.bounds.keyRange(&c.data)
	if err != nil {
		return err
	}
	return c.view(ctx, dir, c.bucket, func(_ drey.Tx, bucket drey.Bucket) error {
		if c.estimate {
			return c.printEstimate(bucket, keys)
		}
		return c.printCount(bucket, keys)
	})
}

func (c *countCommand) printCount(bucket drey.Bucket, keys drey.Range) error {
	n, err := bucket.Count(keys)
	if err != nil {
		return err
	}
	if c.json {
		return c.beginJSON().Number("keys", n).End()
	}
	_, err = fmt.Fprintln(c.out, n)
	return err
}

func (c *countCommand) printEstimate(bucket drey.Bucket, keys drey.Range) error {
	extent, err := bucket.Estimate(keys)
	if err != nil {
		return err
	}
	if c.json {
		return withEstimate(c.beginJSON(), extent).End()
	}
	_, err = fmt.Fprintln(c.out, c.formatEstimate(extent))
	return err
}
