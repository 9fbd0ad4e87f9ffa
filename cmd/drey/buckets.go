package main

import (
	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

type bucketsCommand struct {
	*app
	data      codec
	bucket    bucketPath
	recursive bool
}

func newBucketsCommand(a *app) *cobra.Command {
	c := &bucketsCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "buckets STORE",
		Short: "List buckets",
		Long:  "List the buckets in the root or in --bucket, each as the path that --bucket takes.",
		Args:  argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.view(cmd.Context(), args[0], c.bucket, func(_ drey.Tx, bucket drey.Bucket) error {
				return c.list(bucket, c.bucket)
			})
		},
	}
	cmd.Flags().BoolVarP(&c.recursive, "recursive", "r", false, "list the buckets inside them too")
	cmd.Flags().BoolVarP(&c.data.hex, "hex", "x", false, "print names in hex")
	addBucketFlag(cmd, &c.bucket)
	return cmd
}

func (c *bucketsCommand) list(parent drey.Bucket, parentPath bucketPath) error {
	for names := parent.Buckets(); names.Next(); {
		name := string(names.Key())
		path := parentPath.child(name)
		if err := c.print(path); err != nil {
			return err
		}
		if !c.recursive {
			continue
		}
		child, err := parent.Bucket(name)
		if err != nil {
			return err
		}
		if err := c.list(child, path); err != nil {
			return err
		}
	}
	return nil
}

func (c *bucketsCommand) print(path bucketPath) error {
	switch {
	case c.json:
		return c.data.beginJSON().Bytes("name", []byte(path[len(path)-1])).Text("path", path.String()).End()
	case c.data.hex:
		for i, name := range path {
			if i > 0 {
				_ = c.out.WriteByte('/')
			}
			c.data.printBytes([]byte(name), escape.Bucket)
		}
	default:
		_, _ = c.out.WriteString(path.String())
	}
	return c.out.WriteByte('\n')
}
