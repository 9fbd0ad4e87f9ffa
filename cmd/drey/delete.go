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
	prefix      prefixFlag
	compression compressionFlag
}

func newDeleteCommand(a *app) *cobra.Command {
	c := &deleteCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "delete STORE [KEY]...",
		Short: "Delete keys, or all that have a prefix",
		Long: `Delete keys, in one transaction. A missing key is no error.

With --prefix in place of keys, delete every key of the root or of --bucket that
begins with it, in a time that does not grow with them. Buckets inside stay.`,
		Example: "  drey delete app.drey user/ada user/bob\n  drey delete app.drey --prefix session/",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1:]) },
	}
	cmd.Flags().VarP(&c.prefix, "prefix", "p", "delete all keys that begin with these bytes")
	addBucketFlag(cmd, &c.bucket)
	c.data.addFlag(cmd)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *deleteCommand) run(ctx context.Context, dir string, keyArguments []string) error {
	switch {
	case c.prefix == "" && len(keyArguments) == 0:
		return usagef("KEY is missing: give keys or --prefix, or use 'drey delete-bucket'")
	case c.prefix != "" && len(keyArguments) > 0:
		return usagef("give either keys or --prefix, not both")
	}
	prefixed, err := c.prefix.keyRange(&c.data)
	if err != nil {
		return err
	}
	keys := make([][]byte, len(keyArguments))
	for i, argument := range keyArguments {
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
			if c.prefix != "" {
				return bucket.DeleteRange(prefixed)
			}
			for _, key := range keys {
				if err := bucket.Delete(key); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
