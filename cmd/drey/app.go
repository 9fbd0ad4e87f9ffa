package main

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

const minMemoryBytes = 8 << 20

// app is what all commands share: the console, and the flags that say how to open
// any store. A flag that only some commands have belongs to each of those.
type app struct {
	console
	memory cli.Size
	key    cli.KeySource
}

func newApp(ctx context.Context, p process) *app {
	out := bufio.NewWriterSize(interruptibleWriter{ctx, p.stdout}, outputChunkBytes)
	return &app{console: console{process: p, out: out}, key: cli.KeySource{Flag: "key-file", Variable: "DREY_KEY"}}
}

// store checks the flags that bear on opening dir, and loads the key. It opens nothing.
func (a *app) store(ctx context.Context, dir string) (store, error) {
	if a.memory != 0 && a.memory < minMemoryBytes {
		return store{}, usagef("--memory is %s; the least is 8MiB", counted(int64(a.memory), "byte"))
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return store{}, withCode(cli.ExitNoStore, fmt.Errorf("%s is %s; STORE is a folder, and is the first argument", dir, describeType(info.Mode())))
	}
	key, err := a.loadKey(ctx, a.key)
	return store{dir, drey.Options{Memory: int64(a.memory), EncryptionKey: key, Compression: asLastWritten}}, err
}

// storeToWrite is store for a command that has --compression.
func (a *app) storeToWrite(ctx context.Context, dir string, compression compressionFlag) (store, error) {
	s, err := a.store(ctx, dir)
	if compression.given {
		s.options.Compression = drey.Compression(compression.level)
	}
	return s, err
}

// loadKey returns the key, or nil if none was given.
func (a *app) loadKey(ctx context.Context, source cli.KeySource) ([]byte, error) {
	key, err := cli.LoadKey(ctx, source, a.lookupEnv, cli.ParseKey)
	if err != nil && ctx.Err() == nil {
		err = withCode(cli.ExitUsage, err)
	}
	return key, err
}

// view runs work on a snapshot of the bucket at path, which must exist.
func (a *app) view(ctx context.Context, dir string, path bucketPath, work func(drey.Tx, drey.Bucket) error) error {
	s, err := a.store(ctx, dir)
	if err != nil {
		return err
	}
	return s.read(func(db *drey.DB) error {
		return db.View(func(tx drey.Tx) error {
			bucket, err := path.find(tx)
			if err != nil {
				return err
			}
			return work(tx, bucket)
		})
	})
}
