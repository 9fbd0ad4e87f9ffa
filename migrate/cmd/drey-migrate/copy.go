package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// carryOut builds the store in the staging folder, and verifies it.
func (j job) carryOut(m *meter) (*report, error) {
	m.begin("checking the source", 0)
	from, err := openSource(j)
	if err != nil {
		return nil, err
	}
	defer from.close()
	return j.transfer(from, m)
}

func (j job) transfer(from source, m *meter) (*report, error) {
	// The clock stands still, so that no key lapses between copying and verifying.
	now := time.Now().Truncate(time.Second)
	opts := drey.Options{Memory: j.MemoryBytes, Compression: j.Compression, EncryptionKey: j.StoreKey, Now: func() time.Time { return now }}
	tick := func() { m.done.Add(1) }
	done := new(report)

	m.begin("copying", from.records())
	err := withStore(j.storeDir(), opts, func(db *drey.DB) error {
		return db.Update(func(tx drey.Tx) error {
			return from.walk(copier{to: tx.Root(), now: now, skipOversize: j.SkipOversize, done: done}, now, tick)
		})
	})
	if err != nil {
		return nil, err
	}

	m.begin("verifying", from.records())
	opts.ReadOnly = true
	err = withStore(j.storeDir(), opts, func(db *drey.DB) error {
		return checkBeside(db, m, func(tx drey.Tx) error {
			return verify(tx.Root(), nil, func(s sink) error { return from.walk(s, now, tick) })
		})
	})
	done.Notes = from.notes()
	return done, err
}

func withStore(dir string, opts drey.Options, work func(*drey.DB) error) error {
	db, err := drey.Open(dir, &opts)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// bucketPath names a bucket in messages. The root's is nil.
type bucketPath struct {
	parent *bucketPath
	name   []byte
}

func (p *bucketPath) String() string {
	switch {
	case p == nil:
		return "the root bucket"
	case p.parent == nil:
		return fmt.Sprintf("bucket %.100q", p.name)
	}
	return fmt.Sprintf("%v/%.100q", p.parent, p.name)
}

// copier is a sink that writes to a bucket.
type copier struct {
	to           drey.Bucket
	path         *bucketPath
	now          time.Time
	skipOversize bool
	done         *report
}

func (c copier) sequence(n uint64) error {
	if n == 0 {
		return nil
	}
	c.done.Sequences++
	return c.to.SetSequence(n)
}

// key need not check the size of the key: Drey takes any that Bolt or Badger do.
func (c copier) key(key, value []byte, expiry time.Time) error {
	if len(value) > cli.MaxValueBytes {
		what := fmt.Sprintf("key %.100q in %v, with a value of %s", key, c.path, counted(int64(len(value)), "byte"))
		if !c.skipOversize {
			return failf(cli.ExitFailure, "a migration takes values of up to 1 GiB, and so not %s\nsplit the value, or leave it out with --skip-oversize", what)
		}
		c.done.Oversize = append(c.done.Oversize, what)
		return nil
	}
	c.done.Keys++
	c.done.Bytes += int64(len(key) + len(value))
	if expiry.IsZero() {
		return c.to.Put(key, value)
	}
	c.done.Expiring++
	ttl := expiry.Sub(c.now)
	if err := c.to.PutTTL(key, value, ttl); err != nil || ttl < math.MaxInt64 {
		return err
	}
	return c.to.Expire(key, expiry) // too far off for a Duration
}

func (c copier) bucket(name []byte, fill func(sink) error) (err error) {
	c.done.Buckets++
	c.path = &bucketPath{c.path, name}
	if len(name) > cli.MaxKeyBytes {
		return failf(cli.ExitFailure, "Drey holds names of up to 65,535 bytes, and that of %v has %s\ngive the bucket a shorter one", c.path, counted(int64(len(name)), "byte"))
	}
	if c.to, err = c.to.CreateBucket(string(name)); err != nil {
		return err
	}
	return fill(c)
}
