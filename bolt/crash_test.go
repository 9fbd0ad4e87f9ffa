package bolt_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey/bolt"
)

// cloned returns a new folder with all that another holds.
func cloned(t *testing.T, folder string) string {
	t.Helper()
	clone := t.TempDir()
	must(t, os.CopyFS(clone, os.DirFS(folder)))
	return clone
}

func listing(t *testing.T, folder string) string {
	t.Helper()
	var names []string
	must(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return fmt.Sprint(names)
}

// crashes returns each state that a crash in work can leave of a folder. So does a power
// cut that undoes the latest renames.
func crashes(t *testing.T, folder string, work func() error) (images []string) {
	t.Helper()
	var last string
	keep := func() error {
		if now := listing(t, folder); now != last {
			images, last = append(images, cloned(t, folder)), now
		}
		return nil
	}
	bolt.AtEachStep(keep)
	defer bolt.AtEachStep(nil)
	must(t, errors.Join(work(), keep()))
	return images
}

// A scene is a folder with the paths "from" and "to", and what may be found at those.
type scene struct {
	folder, before, after string
}

func newScene(t *testing.T, source, target form) scene {
	s := scene{folder: t.TempDir()}
	from, to := paths(s.folder)
	moved := lay(t, from, source, "a=new")
	s.before, s.after = moved+" "+lay(t, to, target, "b=old"), string(asNone)+" "+moved
	return s
}

func paths(folder string) (from, to string) {
	return filepath.Join(folder, "from"), filepath.Join(folder, "to")
}

func (s scene) judge(t *testing.T, folder string) (state string) {
	t.Helper()
	from, to := paths(folder)
	state = found(t, from) + " " + found(t, to)
	if state != s.before && state != s.after {
		t.Fatalf("found %s in %s", state, listing(t, folder))
	}
	return state
}

func TestACrashAtEveryStepOfRename(t *testing.T) {
	forEachPair(t, func(t *testing.T, source, target form) {
		s := newScene(t, source, target)
		var states []string
		for _, image := range crashes(t, s.folder, func() error { return bolt.Rename(paths(s.folder)) }) {
			retried, removed := cloned(t, image), cloned(t, image)
			state := s.judge(t, image)
			states = append(states, state)

			// The Open that recovers may crash too.
			if _, to := paths(image); found(t, to) != string(asNone) {
				for _, second := range crashes(t, image, func() error { return open(t, to, nil).Close() }) {
					expect(t, s.judge(t, second), state)
				}
				_, err := os.Stat(to + ".restoring")
				expectIs(t, err, fs.ErrNotExist)
			}

			expect(t, os.IsNotExist(bolt.Rename(paths(retried))), state == s.after)
			expect(t, s.judge(t, retried), s.after)

			// What was replaced never comes back.
			if _, to := paths(removed); state == s.after {
				must(t, bolt.Remove(to))
				expectOnly(t, removed, "[]")
			}
		}
		expect(t, fmt.Sprint(slices.Compact(states)), fmt.Sprint([]string{s.before, s.after}))
	})
}

func TestACrashAtEveryStepOfRemove(t *testing.T) {
	for _, as := range []form{asFolder, asCopy} {
		folder := t.TempDir()
		path, _ := paths(folder)
		whole := lay(t, path, as, "a=1")
		var states []string
		for _, image := range crashes(t, folder, func() error { return bolt.Remove(path) }) {
			path, _ := paths(image)
			state := found(t, path)
			states = append(states, state)
			expect(t, os.IsNotExist(bolt.Remove(path)), state != whole)
			expectOnly(t, image, "[]")
		}
		expect(t, fmt.Sprint(slices.Compact(states)), fmt.Sprint([]string{whole, string(asNone)}))
	}
}

func TestAFailureAtEveryStepOfRename(t *testing.T) {
	s := newScene(t, asFolder, asFolder)
	for failing, reached := 0, true; reached; failing++ {
		folder, step := cloned(t, s.folder), 0
		bolt.AtEachStep(func() error {
			if step++; step > failing {
				return errGiveUp
			}
			return nil
		})
		err := bolt.Rename(paths(folder))
		bolt.AtEachStep(nil)
		reached = step > failing
		if state := s.judge(t, folder); err == nil {
			expect(t, state, s.after)
		} else {
			expectIs(t, err, errGiveUp)
		}
	}
}

// setAside does what a Rename over path has done when it is about to move its source.
func setAside(path string) error {
	return errors.Join(os.Mkdir(path+".restoring", 0o700), os.Rename(path, filepath.Join(path+".restoring", "ready")))
}

func TestOpenFindsADatabaseThatIsSetAsideUnderIt(t *testing.T) {
	path := newPath(t)
	want := lay(t, path, asFolder, "a=1")
	bolt.AtEachStep(func() error { // Open has just seen the folder.
		bolt.AtEachStep(nil)
		return setAside(path)
	})
	defer bolt.AtEachStep(nil)
	expect(t, contents(t, open(t, path, nil)), want)
}

func TestNothingEmptyDisplacesADatabaseThatIsSetAside(t *testing.T) {
	skipOnWindows(t)
	for name, meddle := range map[string]func(path string) (opened string, err error){
		"an empty folder":   func(path string) (string, error) { return path, os.Mkdir(path, 0o700) },
		"an empty file":     func(path string) (string, error) { return path, os.WriteFile(path, nil, 0o600) },
		"a final separator": func(path string) (string, error) { return path + "/", nil }, //nolint:unparam // It has the type of the others.
		"a link with one":   func(path string) (string, error) { return path + "2", os.Symlink(path+"/", path+"2") },
		"clearing litter":   func(path string) (string, error) { return path, bolt.Remove(path + ".restoring") },
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			want := lay(t, path, asFolder, "a=1")
			must(t, setAside(path))
			opened, err := meddle(path)
			must(t, err)
			expect(t, found(t, opened), want)
			expect(t, contents(t, open(t, opened, nil)), want)
		})
	}
}

// Each sync of a file is a step, and so is all that Rename does to the target.
func TestRenameSyncsACopiedFolderBeforeItTouchesTheTarget(t *testing.T) {
	stepsWith := func(litter ...string) (steps int) {
		from, to := paths(newScene(t, asFolder, asFolder).folder)
		for _, name := range litter {
			must(t, os.WriteFile(filepath.Join(from, name), nil, 0o600))
		}
		bolt.AtEachStep(func() error {
			if _, err := os.Stat(from); err == nil {
				steps++
			}
			return nil
		})
		defer bolt.AtEachStep(nil)
		must(t, bolt.Rename(from, to))
		return steps
	}
	expect(t, stepsWith(".DS_Store"), stepsWith()+1)
}
