package main

import (
	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
)

type bucketsCommand struct {
	*app
	data             codec
	bucket           bucketPath
	recursive, sizes bool
}

func newBucketsCommand(a *app) *cobra.Command {
	c := &bucketsCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "buckets STORE",
		Short: "List buckets",
		Long: `List the buckets in the root or in --bucket, each as the path that --bucket takes.

With --sizes, each path is followed by a tab, about how many keys the bucket has,
a tab, and about how many bytes they and their values have before compression.
The buckets inside it are not included.`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.view(cmd.Context(), args[0], c.bucket, func(_ drey.Tx, bucket drey.Bucket) error {
				return c.list(bucket, c.bucket)
			})
		},
	}
	cmd.Flags().BoolVarP(&c.recursive, "recursive", "r", false, "list the buckets inside them too")
	cmd.Flags().BoolVar(&c.sizes, "sizes", false, "print an estimate of each bucket's keys and bytes too")
	cmd.Flags().BoolVarP(&c.data.hex, "hex", "x", false, "print names in hex")
	addBucketFlag(cmd, &c.bucket)
	return cmd
}

func (c *bucketsCommand) list(parent drey.Bucket, parentPath bucketPath) error {
	for names := parent.Buckets(); names.Next(); {
		name := string(names.Key())
		path := parentPath.child(name)
		child, err := parent.Bucket(name)
		if err != nil {
			return err
		}
		if err := c.print(child, path); err != nil {
			return err
		}
		if !c.recursive {
			continue
		}
		if err := c.list(child, path); err != nil {
			return err
		}
	}
	return nil
}

func (c *bucketsCommand) print(bucket drey.Bucket, path bucketPath) (err error) {
	var extent drey.Extent
	if c.sizes {
		extent, err = bucket.Estimate(drey.Range{})
		if err != nil {
			return err
		}
	}
	switch {
	case c.json:
		line := c.data.beginJSON().Bytes("name", []byte(path[len(path)-1])).Text("path", path.String())
		if c.sizes {
			line = withEstimate(line, extent)
		}
		return line.End()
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
	if c.sizes {
		_, _ = c.out.WriteString("\t" + c.formatEstimate(extent))
	}
	return c.out.WriteByte('\n')
}
