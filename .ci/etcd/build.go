package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	serverModule = "go.etcd.io/etcd/server/v3"
	toolModule   = "go.etcd.io/etcd/etcdutl/v3"

	// The folders of this module and of Drey, from where go run and go test start.
	thisModule = "."
	dreyModule = "../.."
)

// An edit replaces text that occurs once in a file of etcd's server module.
type edit struct{ file, old, new string }

const boltImport = "\tbolt \"go.etcd.io/bbolt\"\n"

// edits is all that changes in etcd: the four calls that rename or remove a
// database, and the imports of their files.
var edits = []edit{
	// Defragment swaps in the copy that it has made, or gives it up.
	{"storage/backend/backend.go", "os.Rename(", "bolt.Rename("},
	{"storage/backend/backend.go", "os.Remove(", "bolt.Remove("},
	// A lagging member swaps in the leader's snapshot.
	{"storage/backend.go", "os.Rename(", "bolt.Rename("},
	{"storage/backend.go", "\t\"os\"\n", boltImport},
	// What an interrupted defragment has left is removed.
	{"etcdserver/api/snap/snapshotter.go", "os.Remove(filepath.Join(s.dir, filename)); rmErr != nil && !os.IsNotExist(rmErr) {\n\t\t\t\treturn",
		"bolt.Remove(filepath.Join(s.dir, filename)); rmErr != nil && !os.IsNotExist(rmErr) {\n\t\t\t\treturn"},
	{"etcdserver/api/snap/snapshotter.go", "import (\n", "import (\n" + boltImport},
}

func (e edit) apply(source string) error {
	path := filepath.Join(source, e.file)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := strings.Count(string(text), e.old); n != 1 {
		return fmt.Errorf("%s has %q %d times, not once", e.file, e.old, n)
	}
	return os.WriteFile(path, []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600)
}

// A build is etcd on one store: a temporary module that has a copy of etcd's
// server module, and the programs that were built in it.
type build struct {
	store  string
	folder string
}

// builds is the same etcd on each store.
type builds struct{ bbolt, drey build }

func (b builds) both() [2]build { return [2]build{b.bbolt, b.drey} }

// buildBoth builds etcd and etcdutl on each store, inside folder.
func buildBoth(ctx context.Context, folder string) (builds, error) {
	b := builds{build{"bbolt", filepath.Join(folder, "bbolt")}, build{"drey", filepath.Join(folder, "drey")}}
	for _, each := range b.both() {
		if err := each.copySource(ctx); err != nil {
			return b, err
		}
	}
	if err := b.drey.switchToDrey(ctx); err != nil {
		return b, err
	}
	for _, each := range b.both() {
		if _, err := each.runGo(ctx, "build", "-o", each.folder, serverModule, toolModule); err != nil {
			return b, err
		}
	}
	return b, nil
}

// Go names a program for the last part of its path that is not a version.
func (b build) server() string { return filepath.Join(b.folder, "server") }
func (b build) tool() string   { return filepath.Join(b.folder, "etcdutl") }

func (b build) source() string { return filepath.Join(b.folder, "source") }

// copySource makes a module with the versions that this one has, and with
// etcd's server module copied from the module cache.
func (b build) copySource(ctx context.Context) error {
	if err := os.Mkdir(b.folder, 0o700); err != nil {
		return err
	}
	if err := concatenate(filepath.Join(b.folder, "go.mod"), filepath.Join(thisModule, "go.mod")); err != nil {
		return err
	}
	if err := concatenate(filepath.Join(b.folder, "go.sum"), filepath.Join(thisModule, "go.sum"), filepath.Join(dreyModule, "go.sum")); err != nil {
		return err
	}
	// Listing a package downloads its module, and checks that against go.sum.
	cached, err := b.runGo(ctx, "list", "-f", "{{.Module.Dir}}", serverModule)
	if err != nil {
		return err
	}
	if err := os.CopyFS(b.source(), os.DirFS(strings.TrimSpace(cached))); err != nil {
		return err
	}
	_, err = b.runGo(ctx, "mod", "edit", "-replace", serverModule+"="+b.source())
	return err
}

// switchToDrey does what docs/bolt.md tells a user to.
func (b build) switchToDrey(ctx context.Context) error {
	for _, e := range edits {
		if err := e.apply(b.source()); err != nil {
			return err
		}
	}
	drey, err := filepath.Abs(dreyModule)
	if err != nil {
		return err
	}
	_, err = b.runGo(ctx, "mod", "edit",
		"-replace", "go.etcd.io/bbolt="+filepath.Join(drey, "bolt", "dropin"),
		"-replace", "github.com/dreydb/drey="+drey)
	return err
}

// runGo runs the go command in the build's module, and returns its standard
// output even if it fails. Under -trimpath the build cache does not depend on
// the temporary folder's name, so only what has changed is compiled.
func (b build) runGo(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir = b.folder
	command.Env = append(environment(), "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false -ldflags=-w -mod=mod")
	return output(command)
}

// environment leaves out the variables that etcd would take for flags.
func environment() (variables []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "ETCD") {
			variables = append(variables, variable)
		}
	}
	return variables
}

// output runs a command, and puts its standard error in the error if it fails.
func output(command *exec.Cmd) (string, error) {
	var messages strings.Builder
	command.Stderr = &messages
	printed, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s", command, err, &messages)
	}
	return string(printed), err
}

func concatenate(target string, sources ...string) error {
	var all []byte
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		all = append(all, text...)
	}
	return os.WriteFile(target, all, 0o600)
}
