package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

// shell runs the command inside the test's process.
type shell struct {
	*testing.T
	ctx      context.Context
	env      map[string]string
	stdin    io.Reader
	terminal bool
	store    string // does not exist at first
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{T: t, ctx: t.Context(), stdin: strings.NewReader(""), store: filepath.Join(t.TempDir(), "test.drey")}
}

type result struct {
	code           cli.ExitCode
	stdout, stderr string
}

func (sh shell) run(args ...string) result {
	var stdout, stderr bytes.Buffer
	code := run(sh.ctx, append([]string{}, args...), process{
		stdin: sh.stdin, stdout: &stdout, stderr: &stderr, stdoutTerminal: sh.terminal,
		lookupEnv: func(name string) (string, bool) {
			value, ok := sh.env[name]
			return value, ok
		},
	})
	return result{code, stdout.String(), stderr.String()}
}

// exits checks the exit code, and that standard error holds each message.
func (sh shell) exits(code cli.ExitCode, args []string, messages ...string) result {
	sh.Helper()
	r := sh.run(args...)
	if r.code != code {
		sh.Fatalf("drey %q: exit code %d, want %d\n%s", args, r.code, code, r.stderr)
	}
	for _, message := range messages {
		if !strings.Contains(r.stderr, message) {
			sh.Errorf("drey %q: standard error lacks %q:\n%s", args, message, r.stderr)
		}
	}
	return r
}

func (sh shell) ok(args ...string) result {
	sh.Helper()
	return sh.exits(cli.ExitOK, args)
}

func (sh shell) prints(want string, args ...string) {
	sh.Helper()
	if got := sh.ok(args...).stdout; got != want {
		sh.Errorf("drey %q printed %q, want %q", args, got, want)
	}
}

func line(args ...string) []string { return args }

func (sh shell) must(err error) {
	sh.Helper()
	if err != nil {
		sh.Fatal(err)
	}
}

// seed puts rows in the store through the library.
func (sh shell) seed(rows map[string]string) {
	sh.Helper()
	sh.must(store{dir: sh.store}.createOrChange(func(db *drey.DB) error {
		return db.Update(func(tx drey.Tx) error {
			for key, value := range rows {
				if err := tx.Put([]byte(key), []byte(value)); err != nil {
					return err
				}
			}
			return nil
		})
	}))
}

// rows checks the store and reads its root bucket, through the library.
func (sh shell) rows() map[string]string {
	sh.Helper()
	rows := map[string]string{}
	sh.must(store{dir: sh.store}.read(func(db *drey.DB) error {
		return errors.Join(db.Check(sh.Context()), db.View(func(tx drey.Tx) error {
			for key, value := range tx.Scan(drey.Range{}) {
				rows[string(key)] = string(value)
			}
			return nil
		}))
	}))
	return rows
}

func (sh shell) folderOf(files map[string]string) string {
	sh.Helper()
	folder := sh.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		sh.must(os.MkdirAll(filepath.Dir(path), 0o777))
		sh.must(os.WriteFile(path, []byte(content), 0o666))
	}
	return folder
}

// filesIn reads the regular files below folder.
func (sh shell) filesIn(folder string) map[string]string {
	sh.Helper()
	files := map[string]string{}
	sh.must(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		files[filepath.ToSlash(path[len(folder)+1:])] = string(content)
		return err
	}))
	return files
}

func (sh shell) same(got, want map[string]string) {
	sh.Helper()
	if !maps.Equal(got, want) {
		sh.Errorf("got %.80q, want %.80q", got, want)
	}
}

func (sh shell) absent(path string) {
	sh.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		sh.Errorf("%s should not exist: %v", path, err)
	}
}

func (sh shell) symlink(target, link string) {
	sh.Helper()
	if err := os.Symlink(target, link); err != nil {
		sh.Skip("cannot make symbolic links:", err)
	}
	if _, err := os.Lstat(link); err != nil { // Wine reports success and makes nothing.
		sh.Skip("cannot make symbolic links:", err)
	}
}

// cancelAfter is a context that ends at the nth time it is asked.
type cancelAfter struct {
	context.Context
	cancel context.CancelFunc
	left   chan struct{}
}

func newCancelAfter(parent context.Context, n int) cancelAfter {
	c := cancelAfter{left: make(chan struct{}, n)}
	c.Context, c.cancel = context.WithCancel(parent)
	return c
}

func (c cancelAfter) Err() error {
	select {
	case c.left <- struct{}{}:
	default:
		c.cancel()
	}
	return c.Context.Err()
}
