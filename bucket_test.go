package drey_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

func wantChildren(t *testing.T, b drey.Bucket, want ...string) {
	t.Helper()
	if got := storetest.ChildNames(b); !slices.Equal(got, want) {
		t.Fatalf("got buckets %.20q, want %.20q", got, want)
	}
}

func TestKeysAndNamesMayBeAnyBytes(t *testing.T) {
	longest := strings.Repeat("\xff", 65535)
	sorted := []string{"\x00", "\x00\x00", "\x01", "a", "a\x00", "a/b", "\xff", longest[:65534], longest}
	storetest.InEveryLayer(t, func(t *testing.T, tx drey.Tx) {
		for i, key := range slices.Backward(sorted) {
			storetest.Must(t, tx.Put([]byte(key), []byte(strconv.Itoa(i))))
			storetest.Must(t, storetest.Need(tx.CreateBucket(key))(t).Put([]byte(key), []byte(key)))
		}
	}, func(t *testing.T, tx drey.Tx) {
		wantChildren(t, tx.Root(), sorted...)
		c := tx.Cursor(storetest.All)
		for i, key := range sorted {
			storetest.WantEqual(t, "the next key is right", c.Next() && string(c.Key()) == key, true)
			storetest.WantValue(t, tx, key, strconv.Itoa(i))
			storetest.WantValue(t, storetest.Need(tx.Bucket(key))(t), key, key)
		}
		// A bound may be longer than any key.
		storetest.WantEqual(t, "Seek beyond", c.Seek([]byte(longest+longest)), false)
		storetest.WantRows(t, tx.Scan(storetest.Between(longest, longest+longest)), longest+"=8")
		storetest.Must(t, tx.DeleteRange(storetest.Between(longest+"\x00", "")))
		storetest.Must(t, tx.DeleteRange(storetest.Between(longest[:65534], longest)))
		storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), len(sorted)-1)
	})
}

func TestRefusedArgumentsDoNotStick(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Put(t, tx, "a=1")
		for _, name := range []string{"", strings.Repeat("k", 65536)} {
			key := []byte(name)
			storetest.WantAllErrors(t, []error{
				storetest.ErrorOf(tx.Get(key)), storetest.ErrorOf(tx.Has(key)), storetest.ErrorOf(tx.Expiry(key)), tx.Put(key, nil), tx.PutTTL(key, nil, time.Hour),
				tx.Expire(key, storetest.Epoch), tx.Delete(key), storetest.ErrorOf(tx.Bucket(name)), storetest.ErrorOf(tx.CreateBucket(name)), tx.DeleteBucket(name),
				tx.MoveBucket(name, tx.Root()), storetest.ErrorOf(s.Watch(storetest.All, "a", name)),
			}, drey.ErrKeySize)
			storetest.WantMention(t, tx.Put(key, nil), "65,535", strconv.Itoa(len(key)))
		}
		storetest.WantMention(t, tx.DeleteRange(storetest.All), "Clear")
		storetest.WantMention(t, tx.DeleteRange(storetest.Between("", "")), "Clear")
		storetest.WantMissing(t, tx, "b")
		storetest.Must(t, tx.Delete([]byte("b")))
		storetest.Must(t, tx.DeleteBucket("b"))
		storetest.Must(t, tx.Err())
	})
	s.WantRows("a=1")
}

func TestValueOverTheLimitIsRefused(t *testing.T) {
	if testing.Short() || strconv.IntSize == 32 {
		t.Skip("reserves 1 GiB")
	}
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		err := tx.Put([]byte("huge"), make([]byte, 1<<30+1))
		storetest.WantError(t, err, drey.ErrValueSize)
		storetest.WantMention(t, err, "huge", "1 GiB")
	})
	s.WantRows("")
}

func TestValuesOfEverySizeComeBack(t *testing.T) {
	sizes := []int{0, 1, 127, 128, 255, 256, 4095, 4096, 4097, 16383, 16384, 65535, 65536, 1 << 20, 1<<20 + 1}
	for _, options := range []drey.Options{{}, {Compression: drey.FastCompression, EncryptionKey: storetest.SecretKey}} {
		s := storetest.InMemory(t, options)
		for _, size := range sizes {
			storetest.Must(t, s.Put(storetest.Numbered(size), storetest.Noise(size, size)))
		}
		for range 2 {
			for _, size := range sizes {
				storetest.WantEqual(t, fmt.Sprintf("%d bytes came back", size), bytes.Equal(storetest.Need(s.Get(storetest.Numbered(size)))(t), storetest.Noise(size, size)), true)
			}
			s.Reopen()
		}
	}
}

func TestEmptyValueIsNotNil(t *testing.T) {
	storetest.InEveryLayer(t, func(t *testing.T, tx drey.Tx) {
		storetest.Must(t, tx.Put([]byte("a"), nil))
		storetest.Must(t, tx.PutTTL([]byte("b"), nil, time.Hour))
		storetest.Put(t, tx, "c= d=")
	}, func(t *testing.T, tx drey.Tx) {
		storetest.WantRows(t, tx.Scan(storetest.All), "a= b= c= d=")
		for key, value := range tx.Scan(storetest.All) {
			storetest.WantEqual(t, "a value is nil", value == nil || storetest.Need(tx.Get(key))(t) == nil, false)
		}
	})
}

func TestDeleteRangeIsHalfOpen(t *testing.T) {
	for _, c := range []struct{ start, end, want string }{
		{"b", "d", "a=1 d=4"}, {"", "b", "b=2 c=3 d=4"}, {"c", "", "a=1 b=2"}, {"b", "b", "a=1 b=2 c=3 d=4"}, {"d", "a", "a=1 b=2 c=3 d=4"},
	} {
		storetest.InEveryLayer(t, storetest.WithRows("a=1 b=2 c=3 d=4"), func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, tx.DeleteRange(storetest.Between(c.start, c.end)))
			storetest.WantRows(t, tx.Scan(storetest.All), c.want)
		})
	}
}

func TestBulkDeletesNeitherReadNorWriteTheirKeys(t *testing.T) {
	for name, remove := range map[string]func(drey.Tx, drey.Bucket) error{
		"DeleteRange":  func(_ drey.Tx, b drey.Bucket) error { return b.DeleteRange(drey.Prefix([]byte("key"))) },
		"Clear":        func(_ drey.Tx, b drey.Bucket) error { return b.Clear() },
		"DeleteBucket": func(tx drey.Tx, _ drey.Bucket) error { return tx.DeleteBucket("b") },
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.Tiny(t, drey.Options{NoSync: true}, enginetest.Unmapped)
			s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, storetest.CreatePath(t, tx, "b"), 3000, 10) })
			s.MustCompact()
			storetest.Put(t, s, "opens=log")
			reads, written := s.Disk.Reads.Load(), s.Stats().BytesWritten
			storetest.Must(t, s.Update(func(tx drey.Tx) error { return remove(tx, storetest.CreatePath(t, tx, "b")) }))
			storetest.WantAtMost(t, "reads", s.Disk.Reads.Load()-reads, 20)
			storetest.WantAtMost(t, "bytes written", s.Stats().BytesWritten-written, 5000)
			s.MustUpdate(func(tx drey.Tx) {
				storetest.WantEqual(t, "keys", storetest.CountKeys(storetest.CreatePath(t, tx, "b")), 0)
			})
		})
	}
}

func fillFamily(t *testing.T, tx drey.Tx) {
	for _, path := range []string{"a", "a/b", "a/b/c", "z"} {
		b := storetest.CreatePath(t, tx, path)
		storetest.Put(t, b, "b="+path)
		storetest.Must(t, b.SetSequence(7))
	}
}

func TestBucketsNestAndDoNotCollideWithKeys(t *testing.T) {
	storetest.InEveryLayer(t, fillFamily, func(t *testing.T, tx drey.Tx) {
		storetest.WantRows(t, tx.Scan(storetest.All), "")
		wantChildren(t, tx.Root(), "a", "z")
		storetest.WantMoves(t, tx.Buckets(), "Last:z Prev:a Prev: Seek(b):z")
		a := storetest.Need(tx.Bucket("a"))(t)
		storetest.WantRows(t, a.Scan(storetest.All), "b=a")
		storetest.Must(t, a.Delete([]byte("b")))
		storetest.WantRows(t, storetest.Need(a.Bucket("b"))(t).Scan(storetest.All), "b=a/b")
		storetest.WantMention(t, storetest.ErrorOf(a.Bucket("missing")), "not found", "missing")
	})
}

func TestDeletedBucketsHandleStaysDead(t *testing.T) {
	storetest.InEveryLayer(t, fillFamily, func(t *testing.T, tx drey.Tx) {
		old := []drey.Bucket{storetest.CreatePath(t, tx, "a"), storetest.CreatePath(t, tx, "a/b/c")}
		storetest.Must(t, tx.DeleteBucket("a"))
		reborn := storetest.CreatePath(t, tx, "a/b/c")
		storetest.WantNothingToIterate(t, reborn)
		storetest.WantEqual(t, "sequence", storetest.Need(reborn.NextSequence())(t), 1)
		storetest.Put(t, reborn, "a=new")
		for _, b := range old {
			storetest.WantAllErrors(t, append(append(storetest.ReadErrors(b), storetest.WriteErrors(b)...), tx.MoveBucket("z", b)), drey.ErrBucketNotFound)
			storetest.WantNothingToIterate(t, b)
		}
		storetest.WantValue(t, storetest.CreatePath(t, tx, "z"), "b", "z")
	})
}

func TestClearSparesChildrenAndTheSequence(t *testing.T) {
	storetest.InEveryLayer(t, fillFamily, func(t *testing.T, tx drey.Tx) {
		a := storetest.CreatePath(t, tx, "a")
		storetest.Must(t, errors.Join(tx.Clear(), a.Clear(), a.DeleteRange(storetest.Between("\x00", ""))))
		storetest.WantRows(t, a.Scan(storetest.All), "")
		storetest.WantEqual(t, "sequence", storetest.Need(a.Sequence())(t), 7)
		storetest.WantValue(t, storetest.Need(a.Bucket("b"))(t), "b", "a/b")
	})
}

func TestCreatingAnExistingBucketIsOnlyARead(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { fillFamily(t, tx) })
	commits := s.Stats().Commits
	s.MustView(func(tx drey.Tx) { storetest.WantValue(t, storetest.CreatePath(t, tx, "a/b"), "b", "a/b") })
	s.MustUpdate(func(tx drey.Tx) { storetest.CreatePath(t, tx, "a/b") })
	storetest.WantEqual(t, "commits", s.Stats().Commits, commits)
}

func TestMoveBucketTakesEverythingAlong(t *testing.T) {
	storetest.InEveryLayer(t, fillFamily, func(t *testing.T, tx drey.Tx) {
		b := storetest.CreatePath(t, tx, "a/b")
		storetest.Must(t, storetest.CreatePath(t, tx, "a").MoveBucket("b", storetest.CreatePath(t, tx, "z")))
		storetest.Must(t, tx.DeleteBucket("a"))
		storetest.WantEqual(t, "sequence", storetest.Need(b.NextSequence())(t), 8)
		storetest.WantValue(t, storetest.CreatePath(t, tx, "z/b/c"), "b", "a/b/c")
		storetest.Must(t, tx.DeleteBucket("z"))
		storetest.WantError(t, storetest.ErrorOf(b.Sequence()), drey.ErrBucketNotFound)
	})
}

func TestMoveBucketRefusals(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { fillFamily(t, tx); storetest.CreatePath(t, tx, "z/a") })
	s.MustUpdate(func(tx drey.Tx) {
		storetest.WantError(t, tx.MoveBucket("missing", storetest.CreatePath(t, tx, "z")), drey.ErrBucketNotFound)
		storetest.WantError(t, tx.MoveBucket("a", storetest.CreatePath(t, tx, "z")), drey.ErrBucketExists)
		storetest.WantError(t, tx.MoveBucket("a", tx.Root()), drey.ErrBucketExists)
		storetest.WantMention(t, tx.MoveBucket("a", storetest.CreatePath(t, tx, "a")), "itself")
		storetest.WantMention(t, tx.MoveBucket("a", storetest.CreatePath(t, tx, "a/b/c")), "itself")
		storetest.WantMention(t, tx.MoveBucket("a", s.MustBegin(drey.Read).Root()), "another transaction")
		wantChildren(t, tx.Root(), "a", "z")
	})
}

func TestDeepAndWideBucketsAreDeletedWhole(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) {
		deep, wide := storetest.CreatePath(t, tx, "top"), storetest.CreatePath(t, tx, "top/wide")
		for i := range 300 {
			deep = storetest.Need(deep.CreateBucket("deep"))(t)
			storetest.Put(t, deep, "a=1")
			storetest.Need(storetest.Need(wide.CreateBucket(strconv.Itoa(i)))(t).NextSequence())(t)
		}
	})
	s.MustUpdate(func(tx drey.Tx) { storetest.Must(t, tx.DeleteBucket("top")) })
	s.MustCompact()
	// Only the last bucket number is left, where 600 rows would need many tables.
	storetest.WantEqual(t, "tables", s.Stats().Tables, 1)
}

func TestSequenceRollsBackAndSurvivesReopening(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { storetest.WantEqual(t, "first", storetest.Need(tx.NextSequence())(t), 1) })
	tx := s.MustBegin(drey.Write)
	storetest.Need(tx.NextSequence())(t)
	tx.Rollback()
	s.Reopen()
	s.MustUpdate(func(tx drey.Tx) { storetest.WantEqual(t, "second", storetest.Need(tx.NextSequence())(t), 2) })
}

func TestSequenceDoesNotWrap(t *testing.T) {
	storetest.Tiny(t, drey.Options{}).MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, tx.SetSequence(math.MaxUint64-1))
		storetest.WantEqual(t, "last", storetest.Need(tx.NextSequence())(t), math.MaxUint64)
		storetest.WantMention(t, storetest.ErrorOf(tx.NextSequence()), "SetSequence")
		storetest.WantEqual(t, "sequence", storetest.Need(tx.Sequence())(t), math.MaxUint64)
	})
}

// Each reader here takes the slot of the one before, and what that remembers.
func TestReadersFindTheBucketOfTheirOwnSnapshot(t *testing.T) {
	s := storetest.Tiny(t, drey.Options{})
	for _, value := range []string{"1", "2"} {
		s.MustUpdate(func(tx drey.Tx) {
			storetest.Must(t, tx.DeleteBucket("a"))
			outer := storetest.Need(tx.CreateBucket("a"))(t)
			storetest.Put(t, outer, "k=outer"+value)
			storetest.Put(t, storetest.Need(outer.CreateBucket("a"))(t), "k=inner"+value)
		})
		for range 2 {
			s.MustView(func(tx drey.Tx) {
				outer := storetest.Need(tx.Bucket("a"))(t)
				storetest.WantValue(t, storetest.Need(outer.Bucket("a"))(t), "k", "inner"+value)
				storetest.WantValue(t, storetest.Need(tx.Bucket("a"))(t), "k", "outer"+value)
				storetest.WantError(t, storetest.ErrorOf(tx.Bucket("b")), drey.ErrBucketNotFound)
			})
		}
	}
}

func TestABucketIsOpenedRightWhileItsSiblingsAreListed(t *testing.T) {
	s, names := storetest.InMemory(t, drey.Options{}), []string{"a", "b", "c"}
	s.MustUpdate(func(tx drey.Tx) {
		for _, name := range names {
			outer := storetest.Need(tx.CreateBucket(name))(t)
			storetest.Must(t, outer.Put([]byte("path"), []byte(name)))
			storetest.Must(t, storetest.Need(outer.CreateBucket("a"))(t).Put([]byte("path"), []byte(name+"/a")))
		}
	})
	pathOf := func(b drey.Bucket) string { return string(storetest.Need(b.Get([]byte("path")))(t)) }
	s.MustView(func(tx drey.Tx) {
		for children := tx.Buckets(); children.Next(); {
			listed := string(children.Key())
			for _, name := range append([]string{listed}, names...) {
				outer := storetest.Need(tx.Bucket(name))(t)
				storetest.WantEqual(t, "beside "+listed, pathOf(outer)+" "+pathOf(storetest.Need(outer.Bucket("a"))(t)), name+" "+name+"/a")
			}
		}
	})
	s.MustUpdate(func(tx drey.Tx) {
		for children := tx.Buckets(); children.Next(); {
			name := string(children.Key())
			storetest.Must(t, tx.DeleteBucket(name))
			storetest.WantError(t, storetest.ErrorOf(tx.Bucket(name)), drey.ErrBucketNotFound)
		}
	})
}
