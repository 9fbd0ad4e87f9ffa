//go:build unix

package bolt_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey/bolt"
)

func TestOpenKeepsToTheWorkingDirectoryOfTheCall(t *testing.T) {
	holder, elsewhere := filled(t, "a=1"), t.TempDir()
	t.Chdir(filepath.Dir(holder.Path()))
	// Open calls OpenFile once it has begun, and before it looks at the path.
	db := open(t, "app.db", &bolt.Options{OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
		file, err := os.OpenFile(name, flag, mode)
		must(t, errors.Join(os.Chdir(elsewhere), holder.Close()))
		return file, err
	}})
	expect(t, contents(t, db), "widgets[a=1]")
	expect(t, db.Path(), "app.db")
	expectOnly(t, elsewhere, "[]")
}

func TestCloseRemovesOnlyItsOwnTemporaryStore(t *testing.T) {
	path := newPath(t)
	must(t, os.WriteFile(path, copyOf(t, filled(t, "a=1")), 0o600))
	first, second, other := t.TempDir(), t.TempDir(), filled(t, "other=1")
	otherPath := other.Path()
	must(t, other.Close())
	t.Chdir(first)
	t.Setenv("TMPDIR", ".")

	db := open(t, path, &bolt.Options{ReadOnly: true})
	t.Chdir(second)
	must(t, db.Close())
	expectOnly(t, first, "[]")

	db = open(t, path, &bolt.Options{ReadOnly: true})
	entries, err := os.ReadDir(second)
	must(t, err)
	temporary := entries[0].Name()
	must(t, errors.Join(os.Rename(temporary, "aside"), os.Rename(otherPath, temporary), db.Close()))
	expect(t, contents(t, open(t, temporary, nil)), "widgets[other=1]")
	expectOnly(t, "aside", "[]")
}

func TestACopyBehindALinkAndDotDotOpens(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(home, "inner"), 0o700))
	must(t, os.Symlink(filepath.Join(home, "inner"), filepath.Join(elsewhere, "link")))
	must(t, os.WriteFile(filepath.Join(home, "app.db"), copyOf(t, filled(t, "a=1")), 0o600))
	expect(t, contents(t, open(t, elsewhere+"/link/../app.db", nil)), "widgets[a=1]")
	expectOnly(t, home, "[d app.db/ d inner/]")
	expectOnly(t, elsewhere, "[L link]")
}

func TestAConversionSparesWhatTakesTheCopysPlace(t *testing.T) {
	older, newer := copyOf(t, filled(t, "a=old")), copyOf(t, filled(t, "a=newer"))
	for name, change := range map[string]func(path string) error{
		"a file": func(path string) error {
			return errors.Join(os.WriteFile(path+".new", newer, 0o600), os.Rename(path+".new", path))
		},
		"new content": func(path string) error { return os.WriteFile(path, newer, 0o600) },
		"a database": func(path string) error {
			db := filled(t, "a=newer")
			from := db.Path()
			return errors.Join(db.Close(), os.Remove(path), os.Rename(from, path))
		},
		"a parent": func(path string) error {
			parent := filepath.Dir(path)
			return errors.Join(os.Rename(parent, parent+"-aside"), os.Mkdir(parent, 0o700), os.WriteFile(path, newer, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			must(t, os.WriteFile(path, older, 0o600))
			bolt.WhenFilled(t, func() { must(t, change(path)) })
			expect(t, contents(t, open(t, path, nil)), "widgets[a=newer]")
			expectOnly(t, filepath.Dir(path), "[d app.db/]")
			if name == "a parent" {
				expect(t, contents(t, open(t, filepath.Dir(path)+"-aside/app.db", nil)), "widgets[a=old]")
			}
		})
	}
}
