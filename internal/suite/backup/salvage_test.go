package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// salvageCase is the files of a store, to be damaged in memory.
type salvageCase struct {
	*testing.T
	opts  drey.Options
	files map[string]string
	want  storetest.State
}

// newSalvageCase takes the store that fill makes as a kill would leave it.
func newSalvageCase(t *testing.T, opts drey.Options, fill func(*drey.DB)) salvageCase {
	dir := t.TempDir()
	db := backupOpen(t, dir, opts)
	fill(db)
	return salvageCase{T: t, opts: opts, files: backupFiles(t, dir), want: backupRead(t, db)}
}

// names returns the files of one kind, oldest first.
func (c salvageCase) names(suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.files)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

// with returns the case with one file changed. Nil from change removes it.
func (c salvageCase) with(name string, change func([]byte) []byte) salvageCase {
	c.files = maps.Clone(c.files)
	if data := change([]byte(c.files[name])); data == nil {
		delete(c.files, name)
	} else {
		c.files[name] = string(data)
	}
	return c
}

// without damages the one file that holds text, at that place.
func (c salvageCase) without(text string) (salvageCase, string) {
	c.Helper()
	for _, name := range slices.Concat(c.names(".table"), c.names(".values"), c.names(".log")) {
		if at := strings.Index(c.files[name], text); at >= 0 {
			return c.with(name, salvageFlip(at)), name
		}
	}
	c.Fatalf("no file holds %q", text)
	return c, ""
}

func salvageFlip(at int) func([]byte) []byte {
	return func(data []byte) []byte { data[(at+len(data))%len(data)] ^= 1; return data }
}

func salvageRemove([]byte) []byte { return nil }

func (c salvageCase) folder() string {
	dir := c.TempDir()
	for name, data := range c.files {
		storetest.Must(c, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	return dir
}

// salvage returns the damage and the new store's contents, having checked that
// the one accounts for all that is wrong in the other.
func (c salvageCase) salvage() (damage []drey.Damage, got storetest.State) {
	c.Helper()
	from, to := c.folder(), c.TempDir()
	backupWantUntouched(c.T, from, func() { damage = storetest.Need(drey.Salvage(c.Context(), from, to, &c.opts))(c) })
	db := storetest.Need(drey.Open(to, &c.opts))(c)
	defer db.Close()
	storetest.Must(c, db.Check(c.Context()))
	got = backupRead(c.T, db)
	for _, place := range got.Differences(c.want) {
		if !slices.ContainsFunc(damage, func(d drey.Damage) bool { return salvageExplains(d, place, got[place] == "") }) {
			c.Fatalf("%q is %.30q and was %.30q, which is not in %+v", place, got[place], c.want[place], damage)
		}
	}
	return damage, got
}

func salvageExplains(d drey.Damage, place storetest.Place, missing bool) bool {
	if d.Kind == drey.CommitsLost || d.Kind == drey.BucketsStale {
		return true
	}
	return (d.Kind == drey.KeysStale || d.Kind == drey.KeysLost && missing) && strings.Join(d.Bucket, "/") == place.Bucket &&
		place.Key >= string(d.Range.Start) && (d.Range.End == nil || place.Key < string(d.Range.End))
}

// wantDamage checks all of the damage but its errors, and returns the contents.
func (c salvageCase) wantDamage(file string, want ...string) storetest.State {
	c.Helper()
	damage, got := c.salvage()
	kinds := map[drey.DamageKind]string{
		drey.KeysLost: "lost", drey.KeysStale: "stale", drey.CommitsLost: "commits", drey.BucketsStale: "buckets", drey.BucketRenamed: "renamed",
	}
	var found []string
	for _, d := range damage {
		found = append(found, fmt.Sprintf("%s /%s %s..%s", kinds[d.Kind], strings.Join(d.Bucket, "/"), d.Range.Start, d.Range.End))
		if d.Kind != drey.BucketRenamed {
			storetest.WantEqual(c, "the damaged file", filepath.Base(d.File), file)
			storetest.WantError(c, d.Err, drey.ErrCorrupt)
		}
	}
	storetest.WantEqual(c, "damage", strings.Join(found, ", "), strings.Join(want, ", "))
	return got
}

func (c salvageCase) checkError() error {
	c.opts.ReadOnly = true
	return backupOpen(c.T, c.folder(), c.opts).Check(c.Context())
}

func TestSalvageAccountsForEveryDifference(t *testing.T) {
	for name, opts := range backupVariants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newSalvageCase(t, opts, func(db *drey.DB) { backupChurn(t, db, 3, 80) })
			c.wantDamage("")
			random, names, harmed := rand.New(rand.NewPCG(1, 0)), slices.Concat(c.names(".table"), c.names(".values")), 0
			for range 16 {
				damaged := c
				for _, i := range random.Perm(len(names))[:2] {
					at := random.IntN(1 + len(c.files[names[i]])/(1+random.IntN(8)))
					damaged = damaged.with(names[i], []func([]byte) []byte{
						salvageRemove, salvageFlip(at),
						func(data []byte) []byte { return data[:at] },
						func(data []byte) []byte { clear(data[at:min(at+512, len(data))]); return data },
					}[random.IntN(4)])
				}
				if _, got := damaged.salvage(); len(got.Differences(c.want)) > 0 {
					harmed++
				}
			}
			storetest.WantAtLeast(t, "trials that lost something", harmed, 8)
		})
	}
}

// salvageRows puts 200 rows, of which 4 fill a block, in a new run.
func salvageRows(t *testing.T, db *drey.DB, age string) {
	storetest.Must(t, db.Update(func(tx drey.Tx) error {
		b := storetest.Need(storetest.Need(tx.CreateBucket("outer"))(t).CreateBucket("inner"))(t)
		for i := range 200 {
			storetest.Must(t, b.Put(storetest.Numbered(i), fmt.Appendf(nil, "%s%03d%50s", age, i, "")))
		}
		return nil
	}))
}

func TestSalvageLosesOneBlockForOneBlock(t *testing.T) {
	c, file := newSalvageCase(t, drey.Options{}, func(db *drey.DB) { salvageRows(t, db, "old") }).without("old013")
	got := c.wantDamage(file, "lost /outer/inner key000011\x00..key000016")
	storetest.WantEqual(t, "keys lost", len(got.Differences(c.want)), 4)
	storetest.WantMention(t, c.checkError(), file, `the keys after "key000011" and before "key000016" in bucket "outer"/"inner"`)
}

func TestSalvageSaysWhereOlderValuesShow(t *testing.T) {
	c := newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		salvageRows(t, db, "old")
		salvageRows(t, db, "new")
	})
	c, file := c.without("new101")
	got := c.wantDamage(file, "stale /outer/inner key000099\x00..key000102\x00")
	storetest.WantEqual(t, "the older value shows", strings.Contains(got[storetest.Place{Bucket: "outer/inner", Key: "key000101"}], "old101"), true)
}

func TestSalvageIgnoresDamageToWhatIsDeleted(t *testing.T) {
	c, _ := newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		salvageRows(t, db, "old")
		storetest.Must(t, db.Update(func(tx drey.Tx) error {
			return storetest.Need(storetest.Need(tx.Bucket("outer"))(t).Bucket("inner"))(t).Clear()
		}))
	}).without("old101")
	c.wantDamage("")
}

func TestSalvageNeedsNoIndex(t *testing.T) {
	for name, opts := range backupVariants {
		t.Run(name, func(t *testing.T) {
			c := newSalvageCase(t, opts, func(db *drey.DB) { salvageRows(t, db, "old") })
			tables := c.names(".table")
			file := slices.MaxFunc(tables, func(a, b string) int { return len(c.files[a]) - len(c.files[b]) })
			// The file ends in pages of directory and of hashes, and the footer.
			hashes, directory, both := 2000, 6000, 8000
			if opts.EncryptionKey != nil { // whose pages are small
				hashes, directory, both = 200, 1900, 2300
			}
			for _, change := range []func([]byte) []byte{
				salvageFlip(-1), salvageFlip(-hashes), salvageFlip(-directory), func(data []byte) []byte { return data[:len(data)-both] },
			} {
				damaged := c.with(file, change)
				storetest.WantMention(t, damaged.checkError(), file, "all of which salvage can read")
				damaged.wantDamage("")
			}
		})
	}
}

func TestSalvageLeavesOutDamagedValues(t *testing.T) {
	c := newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		storetest.Put(t, db, "key000002=older z=1")
		storetest.Must(t, db.Compact(t.Context()))
		storetest.PutNumbered(t, db, 5, 500)
	})
	damaged, file := c.without(string(storetest.Noise(2, 500)))
	got := damaged.wantDamage(file, "lost / key000002..key000002\x00")
	storetest.WantEqual(t, "keys lost", len(got.Differences(c.want)), 1)
	c.with(file, salvageRemove).wantDamage(file, "lost / key000000..key000004\x00")

	c = newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		storetest.PutNumbered(t, db, 5, 500)
		storetest.Must(t, db.Compact(t.Context()))
	})
	damaged, file = c.without(string(storetest.Noise(2, 500)))
	storetest.WantMention(t, damaged.checkError(), file, `key "key000002" in the root bucket`)
	c.with(file, func(data []byte) []byte { return data[:1700] }).wantDamage(file, "lost / key000003..key000004\x00")
}

func TestSalvageGoesOnPastADamagedCommit(t *testing.T) {
	c := newSalvageCase(t, drey.Options{}, func(db *drey.DB) { storetest.Put(t, db, "a=first b=second c=third") })
	damaged, file := c.without("second")
	got := damaged.wantDamage(file, "commits / ..")
	storetest.WantEqual(t, "what differs", fmt.Sprint(got.Differences(c.want)), fmt.Sprint([]storetest.Place{{Key: "b"}}))
	c.with(file, salvageRemove).wantDamage(file, "commits / ..")
	c.with(file, salvageFlip(10)).wantDamage("") // the first record holds no commit

	damaged, _ = c.without("third")
	damaged.wantDamage(file, "commits / ..")
}

func TestSalvageKeepsTheKeysOfBucketsWithNoName(t *testing.T) {
	c, file := newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		salvageRows(t, db, "old")
		storetest.Must(t, db.Update(func(tx drey.Tx) error { return storetest.ErrorOf(tx.CreateBucket("lost+found")) }))
	}).without("outer")
	storetest.WantMention(t, c.checkError(), file, "buckets' names and sequences")
	got := c.wantDamage(file, "buckets / ..", "renamed /lost+found-2/bucket-3 ..")
	for i := range 200 {
		key := string(storetest.Numbered(i))
		storetest.WantEqual(t, key, got[storetest.Place{Bucket: "lost+found-2/bucket-3", Key: key}], c.want[storetest.Place{Bucket: "outer/inner", Key: key}])
	}
}

func TestSalvageMendsBucketsThatLieInsideEachOther(t *testing.T) {
	c := newSalvageCase(t, drey.Options{}, func(db *drey.DB) {
		salvageRows(t, db, "old")
		storetest.Must(t, db.Update(func(tx drey.Tx) error {
			return errors.Join(storetest.Need(tx.Bucket("outer"))(t).MoveBucket("inner", tx.Root()), tx.Put([]byte("k"), []byte("moved out")))
		}))
		storetest.Must(t, db.Update(func(tx drey.Tx) error { return tx.MoveBucket("outer", storetest.Need(tx.Bucket("inner"))(t)) }))
	})
	c, file := c.without("moved out")
	got := c.wantDamage(file, "commits / ..", "renamed /lost+found/bucket-2 ..")
	storetest.WantEqual(t, "a key", got[storetest.Place{Bucket: "lost+found/bucket-2/inner", Key: "key000007"}], c.want[storetest.Place{Bucket: "inner", Key: "key000007"}])
}

func TestSalvageSaysWhatItCannotDo(t *testing.T) {
	c := newSalvageCase(t, backupVariants["encrypted"], func(db *drey.DB) { salvageRows(t, db, "old") })
	from, to := c.folder(), filepath.Join(t.TempDir(), "new")
	try := func(from, to string) error { return storetest.ErrorOf(drey.Salvage(t.Context(), from, to, &c.opts)) }
	for _, change := range []func([]byte) []byte{salvageRemove, salvageFlip(-1)} {
		err := try(c.with("drey.manifest", change).folder(), to)
		storetest.WantError(t, err, drey.ErrCorrupt)
		storetest.WantMention(t, err, "without the manifest")
	}
	storetest.WantError(t, try(t.TempDir(), to), os.ErrNotExist)
	storetest.WantError(t, storetest.ErrorOf(drey.Salvage(t.Context(), from, to, nil)), drey.ErrWrongKey)
	storetest.WantMention(t, try(from, ""), "two folders")
	backupWantUntouched(t, from, func() {
		storetest.WantMention(t, try(from, from), "outside it")
		storetest.WantMention(t, try(from, filepath.Join(from, "inside")), "outside it")
		storetest.WantMention(t, try(c.folder(), from), "holds a store already")
	})
	db := backupOpen(t, from, c.opts)
	storetest.WantError(t, try(from, to), drey.ErrLocked)
	storetest.Must(t, db.Close())
	storetest.WantError(t, storetest.ErrorOf(os.Stat(to)), os.ErrNotExist)

	storetest.WantError(t, storetest.ErrorOf(drey.Salvage(storetest.Ended(), from, to, &c.opts)), context.Canceled)
	storetest.WantError(t, storetest.ErrorOf(drey.Open(to, &c.opts)), drey.ErrCorrupt)
	storetest.Must(t, try(from, to))
	backupWantStore(t, to, c.opts, c.want)
}
