package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/cli"
)

type salvageCommand struct {
	*app
	data        codec
	compression compressionFlag
}

func newSalvageCommand(a *app) *cobra.Command {
	c := &salvageCommand{app: a, data: codec{console: &a.console}}
	cmd := &cobra.Command{
		Use:   "salvage FROM TO",
		Short: "Copy all that is readable of a damaged store",
		Long: `Copy all that is readable of the damaged store FROM into the new store TO, and
list what is lost or may hold older values. FROM is never changed. The exit code
is 6 if anything is listed, though TO is then whole and usable.

TO is compressed as FROM was last written, unless --compression is given.

It cannot work without the file drey.manifest, or without the encryption key.`,
		Args: argumentsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0], args[1]) },
	}
	c.data.addFlag(cmd)
	addCompressionFlag(cmd, &c.compression)
	return cmd
}

func (c *salvageCommand) run(ctx context.Context, from, to string) error {
	if liesIn(to, from) {
		return usagef("%s is the store, or lies inside it", to)
	}
	s, err := c.storeToWrite(ctx, from, c.compression)
	if err != nil {
		return err
	}
	var damage []drey.Damage
	err = c.withProgress(task{title: "salvaging"}, func(*atomic.Int64) error {
		return keepingFolderOwner(to, func() (err error) {
			damage, err = drey.Salvage(ctx, from, to, &s.options)
			return err
		})
	})
	if errors.Is(err, fs.ErrNotExist) && codeOf(s.mustExist()) == cli.ExitNoStore {
		return s.mustExist()
	} else if err != nil {
		return err
	}
	if len(damage) == 0 {
		return c.printOK("nothing was lost: " + to + " has all of " + from)
	}
	for _, d := range damage {
		if err := c.printDamage(d); err != nil {
			return err
		}
	}
	if err := c.out.Flush(); err != nil { // so that the verdict comes last
		return err
	}
	return withCode(cli.ExitCorrupt, fmt.Errorf("%s has all that could be read, and differs from %s in the %s listed",
		to, from, counted(int64(len(damage)), "way")))
}

// damageWords gives each kind of damage a name for scripts, and a meaning.
var damageWords = map[drey.DamageKind]struct{ name, meaning string }{
	drey.KeysLost:      {"keys_lost", "keys may be missing"},
	drey.KeysStale:     {"keys_stale", "keys may be missing, hold older values, or be back after a delete"},
	drey.CommitsLost:   {"commits_lost", "recent commits are missing, so any key or bucket may be as it was before them"},
	drey.BucketsStale:  {"buckets_stale", "buckets may have older names, places or sequences, and empty ones may be missing or back"},
	drey.BucketRenamed: {"bucket_renamed", "this bucket had lost its name"},
}

func (c *salvageCommand) printDamage(d drey.Damage) error {
	words, path := damageWords[d.Kind], bucketPath(d.Bucket)
	hasKeys := d.Kind == drey.KeysLost || d.Kind == drey.KeysStale
	if c.json {
		l := c.data.beginJSON().Text("damage", words.name)
		if hasKeys || len(path) > 0 {
			l.Text("bucket", path.String())
		}
		if d.Range.Start != nil {
			l.Bytes("start", d.Range.Start)
		}
		if d.Range.End != nil {
			l.Bytes("end", d.Range.End)
		}
		if d.Err != nil {
			l.Text("file", d.File).Text("error", d.Err.Error())
		}
		return l.End()
	}
	where := filepath.Base(d.File)
	switch {
	case hasKeys && len(path) > 0:
		where += fmt.Sprintf(": bucket %s, %s", &path, c.describeRange(d.Range))
	case hasKeys:
		where += ": root bucket, " + c.describeRange(d.Range)
	case len(path) > 0:
		where = path.String()
	}
	_, err := fmt.Fprintf(c.out, "%s: %s\n", where, words.meaning)
	return err
}

// describeRange shows a bound that lies just past a key by that key.
func (c *salvageCommand) describeRange(r drey.Range) string {
	bound := func(key []byte, open, at, past string) string {
		if len(key) == 0 {
			return open
		}
		if before, ok := bytes.CutSuffix(key, []byte{0}); ok && len(before) > 0 {
			key, at = before, past
		}
		if c.data.hex {
			return fmt.Sprintf("%s %x", at, key)
		}
		return at + " " + escape.Quote(key)
	}
	return bound(r.Start, "from the start", "from", "after") + ", " + bound(r.End, "to the end", "before", "through")
}
