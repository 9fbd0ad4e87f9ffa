package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/vfs"
)

// maxListedRefusals keeps a store that was never meant for export from filling the screen.
const maxListedRefusals = 20

// exportPlan is what an export will do with each key, decided before it writes anything.
type exportPlan struct {
	exportFlags
	bucket drey.Bucket
	keys   drey.Range

	// Used only while planning.
	root    *os.Root // nil if the folder does not exist yet
	store   fs.FileInfo
	folders map[string]error // why no file can go in each folder seen, or nil

	files, existing, invalid int64
	skip                     map[string]bool
	replace                  map[string]fs.FileInfo
	notices                  []string
}

func (c *exportCommand) planExport(ctx context.Context, tx drey.Tx, bucket drey.Bucket, storeDir, folder string) (*exportPlan, error) {
	p := &exportPlan{
		exportFlags: c.exportFlags,
		bucket:      bucket,
		keys:        c.keys,
		folders:     map[string]error{".": nil},
		skip:        map[string]bool{},
		replace:     map[string]fs.FileInfo{},
	}
	var err error
	p.store, err = os.Stat(storeDir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is %s, not a folder", folder, describeType(info.Mode()))
	}
	p.root, err = os.OpenRoot(folder)
	if err == nil {
		defer p.root.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot open the folder %s: %w", folder, withoutPath(err))
	}
	err = c.withProgress(task{title: "checking keys"}, func(*atomic.Int64) error {
		for key := range bucket.Keys(p.keys) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := p.add(string(key)); err != nil {
				return err
			}
		}
		return tx.Err()
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range p.notices {
		c.tell("%s", notice)
	}
	return p, p.refusal()
}

func (p *exportPlan) add(key string) error {
	old, err := p.inspect(key)
	if old != nil {
		p.existing++
	}
	switch {
	case vfs.IsShortage(err), errors.Is(err, syscall.EIO): // The key may well be valid.
		return fmt.Errorf("checking %s: %w", escape.Quote(key), err)
	case err != nil && p.skipInvalid:
		p.skip[key] = true
		p.notices = append(p.notices, fmt.Sprintf("skipped %s: %v", escape.Quote(key), err))
	case err != nil:
		p.invalid++
		p.refuse(key, err.Error())
	case old == nil:
		p.files++
	case p.overwrite:
		p.replace[key] = old
		p.files++
	case p.skipExisting:
		p.skip[key] = true
	default:
		p.refuse(key, "the file exists")
	}
	return nil
}

func (p *exportPlan) refuse(key, reason string) {
	if len(p.notices) < maxListedRefusals {
		p.notices = append(p.notices, fmt.Sprintf("cannot export %s: %s", escape.Quote(key), reason))
	}
}

// refusal returns why the export cannot go ahead, if it cannot.
func (p *exportPlan) refusal() error {
	var reasons []string
	if p.invalid > 0 {
		reasons = append(reasons, counted(p.invalid, "key")+" cannot be written (--skip-invalid writes the rest)")
	}
	if p.existing > 0 && !p.overwrite && !p.skipExisting {
		reasons = append(reasons, counted(p.existing, "file")+" would be replaced (choose --overwrite or --skip-existing)")
	}
	if len(reasons) == 0 {
		return nil
	}
	return errors.New(strings.Join(reasons, ", and "))
}

// inspect returns the file that is in key's place, if any, or why key cannot be written.
func (p *exportPlan) inspect(key string) (fs.FileInfo, error) {
	if err := checkPath(key, runtime.GOOS); err != nil {
		return nil, err
	}
	if err := p.checkFolder(path.Dir(key)); err != nil {
		return nil, err
	}
	old, err := p.occupant(key)
	if old != nil && !old.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is in its place", describeType(old.Mode()))
	}
	return old, err
}

func (p *exportPlan) checkFolder(name string) error {
	err, seen := p.folders[name]
	if !seen {
		err = p.checkFolder(path.Dir(name))
		if err == nil {
			err = p.checkLastFolder(name)
		}
		p.folders[name] = err
	}
	return err
}

func (p *exportPlan) checkLastFolder(name string) error {
	if isKey, err := p.bucket.Has([]byte(name)); err != nil {
		return err
	} else if isKey && name >= string(p.keys.Start) { // A folder sorts before its keys, so it may lie before the range.
		return fmt.Errorf("%s is a key too, and cannot be both a file and a folder", escape.Quote(name))
	}
	info, err := p.occupant(name)
	switch {
	case info == nil:
		return err
	case !info.IsDir(): // even a link that stays inside would give one file two keys
		return fmt.Errorf("%s is %s, not a folder", escape.Quote(name), describeType(info.Mode()))
	case os.SameFile(info, p.store):
		return fmt.Errorf("%s is the store itself", escape.Quote(name))
	}
	return nil
}

// occupant returns what the folder holds under name, or nil.
func (p *exportPlan) occupant(name string) (fs.FileInfo, error) {
	if p.root == nil {
		return nil, nil
	}
	info, err := p.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, withoutPath(err)
}

// checkPath accepts a key only if it is the one plain spelling of a relative
// path on the given system. Nothing is cleaned, so two keys never become one path.
func checkPath(key, system string) error {
	if strings.HasPrefix(key, "/") {
		return errors.New("it is an absolute path")
	}
	for name := range strings.SplitSeq(key, "/") {
		if err := checkName(name, system); err != nil {
			return err
		}
	}
	return nil
}

func checkName(name, system string) error {
	const maxNameLength = 255
	length, unicodeNames := len(name), system == "windows" || system == "darwin"
	if unicodeNames {
		length = len(utf16.Encode([]rune(name)))
	}
	switch {
	case name == "":
		return errors.New("it has a doubled or final slash")
	case name == "." || name == "..":
		return fmt.Errorf("it has %q as a part", name)
	case strings.Contains(name, "\x00"):
		return errors.New("it has a NUL byte")
	case length > maxNameLength:
		return errors.New("it has a part longer than 255, the limit for a file's name")
	case unicodeNames && !utf8.ValidString(name):
		return errors.New("it is not UTF-8, which names on this system must be")
	case system == "windows" && !isWindowsName(name):
		return fmt.Errorf("%s is not a name that Windows allows", escape.Quote(name))
	}
	return nil
}

// isWindowsName refuses separators, drives, streams, device names, and the final
// dot or space that Windows would drop.
func isWindowsName(name string) bool {
	return !strings.ContainsAny(name, `\:*?"<>|`) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) &&
		strings.TrimRight(name, ". ") == name &&
		filepath.IsLocal(name)
}
