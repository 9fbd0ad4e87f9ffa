package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type deleteBucketCommand struct {
	*app
	compression compressionFlag
}

func newDeleteBucketCommand(a *app) *cobra.Command {
	c := &deleteBucketCommand{app: a}
	cmd := &cobra.Command{
		Use:   "delete-bucket STORE BUCKET",
		Short: "Delete a bucket and all that is in it",
		Long: `Delete a bucket, with its keys and the buckets inside it, in one transaction.
BUCKET is a path such as outer/inner, as 'drey buckets' prints it. It must exist.`,
		Example: "  drey delete-bucket app.drey logs/2024",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *deleteBucketCommand) run(ctx context.Context, dir, spelled string) error {
	var path bucketPath
	if err := path.Set(spelled); err != nil {
		return usagef("BUCKET is no path: %w", err)
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	parent, name := path[:len(path)-1], path[len(path)-1]
	findParent := func(tx drey.Tx) (drey.Bucket, error) {
		if _, err := path.find(tx); err != nil {
			return drey.Bucket{}, err
		}
		return parent.find(tx)
	}
	return s.change(func(db *drey.DB) error {
		return update(ctx, db, findParent, func(bucket drey.Bucket) error { return bucket.DeleteBucket(name) })
	})
}
