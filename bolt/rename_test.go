package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/dreydb/drey/bolt"
)

// A form is a way for the rows of a database to lie at a path.
type form string

const (
	asFolder form = "folder"
	asCopy   form = "copy"
	asNone   form = "nothing"
)

// lay puts a database with one row at path, and returns what found will say of it.
func lay(t *testing.T, path string, as form, row string) string {
	t.Helper()
	switch as {
	case asNone:
		return string(asNone)
	case asCopy:
		must(t, os.WriteFile(path, copyOf(t, filled(t, row)), 0o600))
	case asFolder:
		db := open(t, path, nil)
		must(t, errors.Join(db.Update(put(row)), db.Close()))
	}
	return "widgets[" + row + "]"
}

// found shows the database at path, and changes nothing.
func found(t *testing.T, path string) string {
	t.Helper()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
	if os.IsNotExist(err) {
		return string(asNone)
	}
	must(t, err)
	defer db.Close()
	return contents(t, db)
}

func namesIn(t *testing.T, folder string) string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(folder), "*")
	must(t, err)
	return fmt.Sprint(names)
}

func forEachPair(t *testing.T, test func(t *testing.T, source, target form)) {
	for _, source := range []form{asFolder, asCopy} {
		for _, target := range []form{asFolder, asCopy, asNone} {
			t.Run(fmt.Sprint(source, " over ", target), func(t *testing.T) { test(t, source, target) })
		}
	}
}

func TestRenameReplacesTheTarget(t *testing.T) {
	forEachPair(t, func(t *testing.T, source, target form) {
		from, to := newPath(t), newPath(t)
		want := lay(t, from, source, "a=new")
		lay(t, to, target, "b=old")
		must(t, bolt.Rename(from, to))
		expectOnly(t, filepath.Dir(from), "[]")
		expect(t, namesIn(t, filepath.Dir(to)), "[app.db]")
		expect(t, found(t, to), want)
		must(t, bolt.Rename(to, to))
		must(t, bolt.Remove(to+string(filepath.Separator)))
		expectOnly(t, filepath.Dir(to), "[]")
	})
}

func TestRenameAndRemoveFailAsPackageOSDoes(t *testing.T) {
	path, missing, stranger := newPath(t), newPath(t), t.TempDir()
	want := lay(t, path, asFolder, "a=1")
	must(t, os.WriteFile(filepath.Join(stranger, "notes"), nil, 0o600))
	for _, err := range []error{
		bolt.Remove(missing), bolt.Remove(""), bolt.Rename(missing, path), bolt.Rename(path, ""),
		bolt.Rename(path, filepath.Join(missing, "db")),
	} {
		if !os.IsNotExist(err) {
			t.Errorf("got %v for a missing path", err)
		}
	}
	for _, err := range []error{bolt.Remove(stranger), bolt.Rename(path, stranger), bolt.Rename(stranger, path), bolt.Rename(path, filepath.Dir(path))} {
		if err == nil || os.IsNotExist(err) {
			t.Errorf("got %v for a folder that is no database", err)
		}
	}
	var linkError *os.LinkError
	expect(t, errors.As(bolt.Rename(missing, path), &linkError) && linkError.Old == missing, true)
	expectOnly(t, stranger, "[- notes]")
	expectOnly(t, filepath.Dir(path), "[d app.db/]")
	expect(t, found(t, path), want)

	must(t, os.Rename(filepath.Join(stranger, "notes"), filepath.Join(path, "notes")))
	expect(t, bolt.Remove(path) != nil, true)
	expect(t, found(t, path), want)
}

func skipOnWindows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows moves nothing that is open, and has no links")
	}
}

func TestRenameAndRemoveTakeALinkItself(t *testing.T) {
	skipOnWindows(t)
	behind, link, other := newPath(t), newPath(t), newPath(t)
	kept, moved := lay(t, behind, asFolder, "a=1"), lay(t, other, asFolder, "b=2")
	must(t, errors.Join(os.Symlink(behind, link), bolt.Remove(link), os.Symlink(behind, link), bolt.Rename(other, link)))
	expectOnly(t, filepath.Dir(link), "[d app.db/]")
	expect(t, found(t, behind)+found(t, link), kept+moved)
}

func TestAnOpenDatabaseOutlivesItsName(t *testing.T) {
	skipOnWindows(t)
	for name, change := range map[string]func(t *testing.T, path string) (left string){
		"removed": func(t *testing.T, path string) string { must(t, bolt.Remove(path)); return "[]" },
		"renamed and removed": func(t *testing.T, path string) string {
			must(t, errors.Join(bolt.Rename(path, path+"2"), bolt.Remove(path+"2")))
			return "[]"
		},
		"replaced": func(t *testing.T, path string) string {
			want := lay(t, path+".snap", asCopy, "a=new")
			must(t, bolt.Rename(path+".snap", path))
			successor := open(t, path, nil)
			t.Cleanup(func() { expect(t, contents(t, successor), want) })
			return "[app.db]"
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := filled(t, "a=old")
			path := db.Path()
			tx, err := db.Begin(true)
			must(t, err)
			left := change(t, path)
			// A large value needs a new file, and Close a new manifest.
			must(t, errors.Join(put("b="+string(bytes.Repeat([]byte("x"), 100_000)))(tx), tx.Commit(), db.Update(put("b=2"))))
			expect(t, contents(t, db), "widgets[a=old b=2]")
			must(t, db.Close())
			expect(t, namesIn(t, filepath.Dir(path)), left)
		})
	}
}

func TestOpenNeverMissesADatabaseThatIsBeingReplaced(t *testing.T) {
	skipOnWindows(t)
	path, source := newPath(t), newPath(t)
	want := lay(t, path, asFolder, "a=1")
	lay(t, source, asFolder, "a=1")
	stop := make(chan struct{})
	var group sync.WaitGroup
	for _, readOnly := range []bool{false, true} {
		group.Go(func() {
			for {
				select {
				case <-stop:
					return
				default:
				}
				db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: readOnly})
				if err != nil {
					t.Error(err)
					return
				}
				expect(t, contents(t, db), want)
				expect(t, db.Close(), nil)
			}
		})
	}
	for range 10 {
		expect(t, errors.Join(os.CopyFS(path+".new", os.DirFS(source)), bolt.Rename(path+".new", path)), nil)
	}
	close(stop)
	group.Wait()
	must(t, open(t, path, nil).Close())
	expectOnly(t, filepath.Dir(path), "[d app.db/]")
}

func TestRemoveTakesWhatACrashLeavesOfATemporaryDatabase(t *testing.T) {
	path := newPath(t)
	must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Mkdir(path+".restoring", 0o700)))
	lay(t, filepath.Join(path+".restoring", "ready"), asFolder, "a=1")
	must(t, errors.Join(bolt.Remove(path+".restoring"), bolt.Remove(path)))
	expectOnly(t, filepath.Dir(path), "[]")
}
