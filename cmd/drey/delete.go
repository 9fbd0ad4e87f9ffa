package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

type deleteCommand struct {
	*app
	data        codec
	bucket      bucketPath
	compression compressionFlag
}

func newDeleteCommand(a *app) *cobra.Command {
	c := &deleteCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "delete STORE KEY...",
		Short: "Delete keys",
		Long:  "Delete keys, in one transaction. A missing key is no error.",
		Args:  argumentsInUse,
		RunE:  func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1:]) },
	}
	addBucketFlag(cmd, &c.bucket)
	c.data.addFlag(cmd)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *deleteCommand) run(ctx context.Context, dir string, keyArguments []string) error {
	keys := make([][]byte, len(keyArguments))
	for i, argument := range keyArguments {
		var err error
		keys[i], err = c.data.decodeKey(argument)
		if err != nil {
			return err
		}
	}
	s, err := c.storeToWrite(ctx, dir, c.compression)
	if err != nil {
		return err
	}
	return s.change(func(db *drey.DB) error {
		return update(ctx, db, c.bucket.find, func(bucket drey.Bucket) error {
			for _, key := range keys {
				if err := bucket.Delete(key); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
