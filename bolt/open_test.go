package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey/bolt"
)

func TestOpenReplacesAnEmptyFile(t *testing.T) {
	path := newPath(t)
	must(t, os.WriteFile(path, nil, 0o600))
	_, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
	expect(t, err, bolt.ErrInvalid)
	db := open(t, path, nil)
	must(t, errors.Join(db.Update(put("a=1")), db.Close()))
	expect(t, contents(t, open(t, path, nil)), "widgets[a=1]")
}

func TestOpenRefusesWhatIsNotItsOwn(t *testing.T) {
	path := newPath(t)
	must(t, os.WriteFile(path, []byte("a shopping list"), 0o600))
	_, err := bolt.Open(path, 0o600, nil)
	expect(t, err, bolt.ErrInvalid)
	if _, err := bolt.Open(filepath.Dir(path), 0o600, nil); err == nil {
		t.Error("opened a folder that holds something else")
	}
	kept, err := os.ReadFile(path)
	must(t, err)
	expect(t, string(kept), "a shopping list")
}

func TestOpenCreatesNoMoreThanBbolt(t *testing.T) {
	missing := newPath(t)
	for path, options := range map[string]*bolt.Options{"": nil, filepath.Join(missing, "db"): nil, missing: {ReadOnly: true}} {
		if _, err := bolt.Open(path, 0o600, options); !os.IsNotExist(err) {
			t.Errorf("Open(%q) = %v", path, err)
		}
	}
	_, err := os.Stat(missing)
	expectIs(t, err, fs.ErrNotExist)
}

func TestModesAndLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither")
	}
	link := newPath(t)
	must(t, os.Symlink("target", link))
	expect(t, open(t, link, nil).Path(), link)
	info, err := os.Lstat(filepath.Join(filepath.Dir(link), "target"))
	must(t, err)
	expect(t, info.Mode(), fs.ModeDir|0o700)

	shared, reference := newPath(t), newPath(t)
	db, err := bolt.Open(shared, 0o640, nil)
	must(t, err)
	must(t, errors.Join(db.Close(), os.Mkdir(reference, 0o750))) // under the same umask
	got, err := os.Stat(shared)
	must(t, err)
	want, err := os.Stat(reference)
	must(t, err)
	expect(t, got.Mode(), want.Mode())
}

func TestOpenWaitsForTheLock(t *testing.T) {
	holder := filled(t, "a=1")
	path := holder.Path()
	start := time.Now()
	_, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: 30 * time.Millisecond})
	expect(t, err, bolt.ErrTimeout)
	expect(t, time.Since(start) >= 30*time.Millisecond, true)

	time.AfterFunc(30*time.Millisecond, func() { _ = holder.Close() })
	readOnly := &bolt.Options{ReadOnly: true}
	expect(t, contents(t, open(t, path, readOnly)), contents(t, open(t, path, readOnly)))
	_, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: 1})
	expect(t, err, bolt.ErrTimeout)
}

func TestRacingOpensTakeTurns(t *testing.T) { raceOpens(t, nil) }

func TestRacingOpensWithOpenFileTakeTurns(t *testing.T) {
	raceOpens(t, &bolt.Options{OpenFile: os.OpenFile})
}

func raceOpens(t *testing.T, options *bolt.Options) {
	for name, start := range map[string][]byte{"missing": nil, "empty": {}, "copy": copyOf(t, filled(t))} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			if start != nil {
				must(t, os.WriteFile(path, start, 0o600))
			}
			var group sync.WaitGroup
			for i := range 4 {
				group.Go(func() {
					db, err := bolt.Open(path, 0o600, options)
					if err == nil {
						err = errors.Join(db.Update(put(fmt.Sprint(i, "=x"))), db.Close())
					}
					expect(t, err, nil)
				})
			}
			group.Wait()
			expect(t, contents(t, open(t, path, nil)), "widgets[0=x 1=x 2=x 3=x]")
			expectOnly(t, filepath.Dir(path), "[d app.db/]")
		})
	}
}

// Windows cannot remove a file that is open, as it may be in a virus scanner.
func TestOpenWaitsForAFileThatIsBrieflyInUse(t *testing.T) {
	for want, content := range map[string][]byte{"": nil, "widgets[a=1]": copyOf(t, filled(t, "a=1"))} {
		path := newPath(t)
		must(t, os.WriteFile(path, content, 0o600))
		scanner, err := os.Open(path)
		must(t, err)
		closed := make(chan error)
		time.AfterFunc(300*time.Millisecond, func() { closed <- scanner.Close() })
		expect(t, contents(t, open(t, path, nil)), want)
		must(t, <-closed)
	}
}

func TestOpenFileMayRefuse(t *testing.T) {
	with := func(set, unset int) *bolt.Options {
		return &bolt.Options{OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
			return os.OpenFile(name, flag&^unset|set, mode)
		}}
	}
	path := newPath(t)
	_, err := bolt.Open(path, 0o600, with(0, os.O_CREATE))
	expectIs(t, err, fs.ErrNotExist)
	must(t, open(t, path, with(os.O_EXCL, 0)).Close())
	must(t, open(t, path, with(0, os.O_CREATE)).Close())
	if _, err = bolt.Open(path, 0o600, with(os.O_EXCL, 0)); runtime.GOOS != "windows" {
		expectIs(t, err, fs.ErrExist)
	}
}

func TestLogger(t *testing.T) {
	var out bytes.Buffer
	logger := &bolt.DefaultLogger{Logger: log.New(&out, "", 0)}
	logger.Debug("hidden")
	logger.EnableDebug()
	logger.Debugf("shown %d", 1)
	_, err := bolt.Open("", 0o600, &bolt.Options{Logger: logger})
	if err == nil || !strings.HasPrefix(out.String(), "DEBUG: shown 1\nERROR: bolt: opening") {
		t.Errorf("Open gave %v, and logged %q", err, &out)
	}
}
