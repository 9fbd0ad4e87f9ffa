package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// moment is a flag for a time.
type moment time.Time

func (*moment) Type() string { return "time" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) error {
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil && !t.IsZero() {
			*m = moment(t)
			return nil
		}
	}
	return errors.New("want a time such as 2026-03-01T14:05:00Z, or '2026-03-01 14:05' for local time")
}

// backupFlags say which backup to restore, and to what point.
type backupFlags struct {
	from    string
	at      moment
	version uint64
}

func (f *backupFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "", "restore from this backup `folder`, and not from a dump")
	cmd.Flags().Var(&f.at, "at", "with --from: as the store was at this time")
	cmd.Flags().Uint64Var(&f.version, "version", 0, "with --from: as the store was just after the commit with this `number`")
}

// check refuses the flags and arguments that do not go together.
func (f *backupFlags) check(cmd *cobra.Command, args []string) error {
	switch given := cmd.Flags().Changed; {
	case !given("from") && (given("at") || given("version")):
		return usagef("--at and --version need --from, since a dump has no history")
	case !given("from"):
		return nil
	case f.from == "":
		return usagef("--from is empty")
	case given("at") && given("version"):
		return usagef("--at and --version exclude each other")
	case given("version") && f.version == 0:
		return usagef("--version is 0, which is the empty store; the first commit has 1")
	case len(args) > 1:
		return usagef("--from and FILE exclude each other")
	case given("overwrite") || given("compression"):
		return usagef("--from makes a new store just like the backup, so it takes neither --overwrite nor --compression")
	}
	return nil
}

func (c *restoreCommand) restoreBackup(ctx context.Context, dir string) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	from, at := c.backup.from, drey.Point{Version: c.backup.version, Time: time.Time(c.backup.at)}
	if liesIn(dir, from) {
		return usagef("%s is the backup, or lies inside it", dir)
	}
	err = c.withProgress(task{title: "restoring"}, func(*atomic.Int64) error {
		return keepingFolderOwner(dir, func() error {
			return awaitBackup(ctx, func() error { return drey.RestoreBackup(ctx, from, dir, at, &s.options) })
		})
	})
	if errors.Is(err, fs.ErrNotExist) && isMissing(manifestPath(from)) {
		return withCode(cli.ExitNoStore, fmt.Errorf("there is no backup at %s", from))
	}
	if err != nil {
		return err
	}
	return s.read(func(db *drey.DB) error {
		version, err := versionOf(db)
		switch {
		case err != nil:
			return err
		case c.json:
			return c.beginJSON().Unsigned("version", version).End()
		}
		c.tell("restored %s from %s, at version %d", dir, from, version)
		return nil
	})
}
