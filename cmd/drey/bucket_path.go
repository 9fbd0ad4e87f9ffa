package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

// bucketPath is the names that lead from the root to a bucket. As a flag it is
// spelled outer/inner, with backslash escapes for any other byte of a name.
type bucketPath []string

func (*bucketPath) Type() string { return "path" }

func (p *bucketPath) String() string { return escape.JoinPath(*p) }

func (p *bucketPath) Set(text string) error {
	names, err := escape.SplitPath(text)
	*p = append(*p, names...)
	return err
}

func (p *bucketPath) child(name string) bucketPath { return append(slices.Clone(*p), name) }

// find returns the bucket, which must exist.
func (p *bucketPath) find(tx drey.Tx) (drey.Bucket, error) {
	bucket := tx.Root()
	for i, name := range *p {
		var err error
		bucket, err = bucket.Bucket(name)
		if errors.Is(err, drey.ErrBucketNotFound) {
			missing := (*p)[:i+1]
			return bucket, withCode(cli.ExitNotFound, fmt.Errorf("bucket %s not found", &missing))
		} else if err != nil {
			return bucket, err
		}
	}
	return bucket, nil
}

// create returns the bucket, making it and its parents if need be.
func (p *bucketPath) create(tx drey.Tx) (drey.Bucket, error) {
	bucket := tx.Root()
	for _, name := range *p {
		var err error
		bucket, err = bucket.CreateBucket(name)
		if err != nil {
			return bucket, err
		}
	}
	return bucket, nil
}
